/*
 * numactl-transcript PROGRAM < LINES
 *
 * Runs PROGRAM with each line's words, and prints its output, its exit status and what the kernel
 * then says of the file "file" and of the segments of the key file "key", which it removes. Two
 * programs behave alike when their transcripts are equal. Some words are special:
 *
 *   ;        runs PROGRAM again, with the words that follow
 *   ''       the empty word
 *   SELF     PROGRAM
 *   REPORT   a command that prints its CPU mask, memory policy, arguments and environment's size
 */

#include <fcntl.h>
#include <limits.h>
#include <numaif.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "lib/file.h"

#define WORDS_MAX 64
#define RUNS_MAX 16
/* What mincore() says of huge pages depends on the mappings nearby, and here are none. */
#define SEGMENT_ADDRESS ((void *)0x200000000000)
#define NODES_MAX 1024

typedef struct Runs {
	pid_t pids[RUNS_MAX];
	size_t count;
} Runs;

static void require(bool condition, const char *what)
{
	if (condition)
		return;
	perror(what);
	exit(EXIT_FAILURE);
}

static int report(char **arguments)
{
	char text[16384], *found;
	size_t size = 0;

	require(file_read_small(text, sizeof(text), "/proc/self/status") == 0, "status");
	found = strstr(text, "Cpus_allowed_list:");
	require(found, "Cpus_allowed_list");
	printf("%.*s\n", (int)strcspn(found, "\n"), found);

	/* A file's line is "ADDRESS POLICY file=...", and the policy may hold spaces. */
	require(file_read_small(text, sizeof(text), "/proc/self/numa_maps") == 0, "numa_maps");
	found = strstr(text, " file=");
	require(found, "a mapped file");
	*found = '\0';
	printf("numa_maps:%s\n", strchr(strrchr(text, '\n') ?: text, ' '));

	for (char **variable = environ; *variable; variable++)
		size += strlen(*variable);
	printf("environment: %zu\n", size);
	for (; *arguments; arguments++)
		printf("argument: %s\n", *arguments);
	return EXIT_SUCCESS;
}

static int policy_at(char *address, IdSet *nodes)
{
	int mode;

	require(get_mempolicy(&mode, nodes->words, ID_SET_SIZE, address, MPOL_F_ADDR) == 0,
		"policy");
	return mode;
}

/* Counts, not positions: the node that interleaving starts on depends on the inode's number. */
static void describe_pages(char *start, size_t size)
{
	size_t page = getpagesize();

	for (size_t from = 0, to; from < size; from = to) {
		unsigned counts[NODES_MAX] = {};
		IdSet nodes, others;
		int mode = policy_at(start + from, &nodes);

		for (to = from; to < size && policy_at(start + to, &others) == mode &&
				id_set_equal(&nodes, &others);
		     to += page) {
			unsigned char resident;
			int node;

			require(mincore(start + to, page, &resident) == 0, "mincore");
			if (resident & 1 && get_mempolicy(&node, NULL, 0, start + to,
							  MPOL_F_ADDR | MPOL_F_NODE) == 0)
				counts[node]++;
		}
		printf("pages %zu-%zu: mode %d nodes %s;", from / page, to / page, mode,
		       ID_SET_TEXT(&nodes));
		for (int node = 0; node < NODES_MAX; node++)
			if (counts[node])
				printf(" N%d=%u", node, counts[node]);
		putchar('\n');
	}
}

static void describe_file(void)
{
	_cleanup_(closep) int fd = open("file", O_RDONLY);
	struct stat status;
	char *start;

	if (fd < 0)
		return;
	require(fstat(fd, &status) == 0 && unlink("file") == 0, "file");
	printf("file: %lld bytes, mode %o\n", (long long)status.st_size, status.st_mode & ALLPERMS);
	if (status.st_size == 0)
		return;
	start = mmap(NULL, status.st_size, PROT_READ, MAP_SHARED, fd, 0);
	require(start != MAP_FAILED, "mmap");
	describe_pages(start, status.st_size);
	munmap(start, status.st_size);
}

/* Keys can collide, so a segment is left alone unless one of the line's runs made it. */
static void describe_segment(int project, const Runs *runs)
{
	int id = shmget(ftok("key", project), 0, 0);
	struct shmid_ds status;

	if (id < 0 || shmctl(id, IPC_STAT, &status) < 0)
		return;
	ARRAY_FOREACH(pid, runs->pids, runs->count) {
		char *start;

		if (*pid != status.shm_cpid)
			continue;
		start = shmat(id, SEGMENT_ADDRESS, SHM_RDONLY);
		require(shmctl(id, IPC_RMID, NULL) == 0 && start != (void *)-1, "segment");
		printf("segment %d: %zu bytes, mode %o\n", project, status.shm_segsz,
		       status.shm_perm.mode & ACCESSPERMS);
		describe_pages(start, status.shm_segsz);
		shmdt(start);
	}
}

static void run(char **words, Runs *runs)
{
	int status;
	pid_t pid;

	fflush(stdout);
	errno = posix_spawn(&pid, words[0], NULL, NULL, words, environ);
	require(errno == 0 && waitpid(pid, &status, 0) == pid, words[0]);
	if (WIFEXITED(status))
		printf("status: %d\n", WEXITSTATUS(status));
	else
		printf("signal: %d\n", WTERMSIG(status));
	require(runs->count < RUNS_MAX, "too many runs");
	runs->pids[runs->count++] = pid;
}

static void run_line(char *line, char *program, char *reporter)
{
	char *words[WORDS_MAX] = { program }, *word;
	size_t count = 1;
	Runs runs = {};

	printf("$ %s\n", line);
	do {
		word = strsep(&line, " ");
		require(count + 2 < WORDS_MAX, "too many words");
		if (!word || streq(word, ";")) {
			words[count] = NULL;
			run(words, &runs);
			count = 1;
		} else if (streq(word, "REPORT")) {
			words[count++] = reporter;
			words[count++] = "--report";
		} else if (word[0]) {
			words[count++] = streq(word, "SELF") ? program
					 : streq(word, "''") ? ""
							     : word;
		}
	} while (word);

	describe_file();
	if (access("key", F_OK) == 0) {
		for (int project = 0; project <= UCHAR_MAX; project++)
			describe_segment(project, &runs);
		require(unlink("key") == 0, "key");
	}
}

int main(int argc, char **argv)
{
	char line[1024];

	if (argc > 1 && streq(argv[1], "--report"))
		return report(argv + 2);
	require(argc == 2, "usage: numactl-transcript PROGRAM < LINES");
	while (fgets(line, sizeof(line), stdin)) {
		line[strcspn(line, "\n")] = '\0';
		if (line[0] && line[0] != '#')
			run_line(line, argv[1], argv[0]);
	}
	return EXIT_SUCCESS;
}
