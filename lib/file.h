/* Whole files, kernel files and folders. */
#pragma once

#include "lib/id-set.h"

/*
 * Reads a file to its end and adds a NUL. Returns -EFBIG past `limit` bytes.
 * `directory` is a descriptor or AT_FDCWD; `ret_size` may be NULL.
 */
int file_read(int directory, const char *path, size_t limit, char **ret_text, size_t *ret_size);
int file_read_fd(int fd, size_t limit, char **ret_text, size_t *ret_size);

/* Reads the start of a small kernel file in one call, without its last newline. */
int file_read_small(char *buffer, size_t size, const char *path_format, ...) _printf_(3);

/* Reads a file that holds one kernel list. */
int file_read_id_set(const char *path, IdSet *ret_set);

/* Whether a read there would not wait. File systems that cannot tell, such as tmpfs, say yes. */
bool file_is_cached_at(int fd, off_t offset);

int file_write_all(int fd, const void *data, size_t size);

/* Creates a folder and its missing parents. */
int directory_create(const char *path, mode_t mode);

/* Where this user's own records and profiles are. Returns -ENOENT without a home. */
int user_state_directory(char **ret_path);

/*
 * Finds another of numapin's files: the one that `variable` names, else the one beside this
 * program (in a build tree), else the one in `installed_in`. NULL when out of memory.
 */
char *program_path(const char *variable, const char *name, const char *installed_in);
