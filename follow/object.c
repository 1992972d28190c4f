#include "follow/object.h"

#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/uio.h>

/* The hooks are tested on x86-64 alone, so elsewhere no object has a slot. */
#ifdef __x86_64__
#define IS_SLOT(type) ((type) == R_X86_64_JUMP_SLOT || (type) == R_X86_64_GLOB_DAT)
#else
#define IS_SLOT(type) false
#endif

/* In a symbol's version: only callers that ask for this version get it. */
#define VERSION_HIDDEN 0x8000

#define AT_OFFSET(pointer, bytes) ((const void *)((const char *)(pointer) + (bytes)))

typedef struct Search {
	const void *address;
	const char *name, *version;
	Object found;
	void *first;
	unsigned count;
} Search;

static Object object_of(const struct dl_phdr_info *info)
{
	const char *name =
		info->dlpi_name[0] ? basename(info->dlpi_name) : program_invocation_short_name;

	return (Object){ name, info->dlpi_addr, info->dlpi_phdr, info->dlpi_phnum };
}

const ElfW(Phdr) * object_segment(const Object *object, unsigned type, const void *address)
{
	ARRAY_FOREACH(segment, object->segments, object->segment_count)
		if (segment->p_type == type &&
		    (uintptr_t)address - object->base - segment->p_vaddr < segment->p_memsz)
			return segment;
	return NULL;
}

static int match_address(struct dl_phdr_info *info, size_t size, void *userdata)
{
	Search *search = userdata;

	search->found = object_of(info);
	return object_segment(&search->found, PT_LOAD, search->address) != NULL;
}

bool object_find(const void *address, Object *ret_object)
{
	Search search = { address };

	if (!dl_iterate_phdr(match_address, &search))
		return false;
	*ret_object = search.found;
	return true;
}

static int match_name(struct dl_phdr_info *info, size_t size, void *prefix)
{
	return startswith(basename(info->dlpi_name), prefix) != NULL;
}

bool object_is_loaded(const char *prefix)
{
	return dl_iterate_phdr(match_name, (void *)prefix);
}

typedef struct Visit {
	unsigned long long known, loads;
	void (*visit)(const Object *object);
} Visit;

static int visit_if_new(struct dl_phdr_info *info, size_t size, void *userdata)
{
	Object object = object_of(info);
	Visit *visit = userdata;

	visit->loads = info->dlpi_adds;
	if (visit->loads == visit->known)
		return true;
	visit->visit(&object);
	return false;
}

void objects_visit_if_new(unsigned long long *loads, void (*visit)(const Object *object))
{
	Visit state = { *loads, .visit = visit };

	dl_iterate_phdr(visit_if_new, &state);
	*loads = state.loads;
}

static const ElfW(Dyn) * dynamic_entries(const Object *object)
{
	static const ElfW(Dyn) none;

	ARRAY_FOREACH(segment, object->segments, object->segment_count)
		if (segment->p_type == PT_DYNAMIC)
			return (const ElfW(Dyn) *)(object->base + segment->p_vaddr);
	return &none;
}

static uintptr_t dynamic_value(const Object *object, long tag)
{
	for (const ElfW(Dyn) *entry = dynamic_entries(object); entry->d_tag; entry++)
		if (entry->d_tag == tag)
			return entry->d_un.d_val;
	return 0;
}

/* The loader has added the base, unless the entries are read-only. */
static const void *dynamic_table(const Object *object, long tag)
{
	uintptr_t value = dynamic_value(object, tag);

	return (const void *)(value && value < object->base ? object->base + value : value);
}

bool object_needs(const Object *object, const char *prefix)
{
	const char *strings = dynamic_table(object, DT_STRTAB);

	for (const ElfW(Dyn) *entry = dynamic_entries(object); strings && entry->d_tag; entry++)
		if (entry->d_tag == DT_NEEDED && startswith(strings + entry->d_un.d_val, prefix))
			return true;
	return false;
}

/* The version that the object defines or asks for in a symbol. NULL for one without. */
static const char *version_of(const Object *object, unsigned symbol)
{
	const ElfW(Half) *versions = dynamic_table(object, DT_VERSYM);
	const ElfW(Verneed) *library = dynamic_table(object, DT_VERNEED);
	const ElfW(Verdef) *defined = dynamic_table(object, DT_VERDEF);
	const char *strings = dynamic_table(object, DT_STRTAB);
	unsigned index = versions ? versions[symbol] & ~VERSION_HIDDEN : 0;

	if (index <= VER_NDX_GLOBAL)
		return NULL;
	for (size_t left = dynamic_value(object, DT_VERDEFNUM); left > 0; left--) {
		const ElfW(Verdaux) *name = AT_OFFSET(defined, defined->vd_aux);

		if (defined->vd_ndx == index)
			return strings + name->vda_name;
		defined = AT_OFFSET(defined, defined->vd_next);
	}
	for (size_t left = dynamic_value(object, DT_VERNEEDNUM); left > 0; left--) {
		const ElfW(Vernaux) *needed = AT_OFFSET(library, library->vn_aux);

		for (size_t i = 0; i < library->vn_cnt; i++) {
			if ((needed->vna_other & ~VERSION_HIDDEN) == index)
				return strings + needed->vna_name;
			needed = AT_OFFSET(needed, needed->vna_next);
		}
		library = AT_OFFSET(library, library->vn_next);
	}
	return NULL;
}

/* The symbol's address if it is that function. A NULL `version` asks for the default one. */
static void *definition(const Object *object, unsigned index, const char *name, const char *version)
{
	const ElfW(Sym) *symbol = (const ElfW(Sym) *)dynamic_table(object, DT_SYMTAB) + index;
	const ElfW(Half) *versions = dynamic_table(object, DT_VERSYM);
	const char *strings = dynamic_table(object, DT_STRTAB), *own;

	if (symbol->st_shndx == SHN_UNDEF || ELF64_ST_TYPE(symbol->st_info) != STT_FUNC ||
	    !streq(strings + symbol->st_name, name))
		return NULL;
	own = version_of(object, index);
	if (version && own ? !streq(own, version) : versions && versions[index] & VERSION_HIDDEN)
		return NULL;
	return (void *)(object->base + symbol->st_value);
}

static void *find_by_gnu_hash(const Object *object, const uint32_t *header, const Search *search)
{
	const uint32_t *buckets = (const uint32_t *)((const ElfW(Addr) *)(header + 4) + header[2]);
	const uint32_t *chains = buckets + header[0];
	uint32_t hash = 5381;

	for (const char *letter = search->name; *letter; letter++)
		hash = hash * 33 + (uint8_t)*letter;
	for (uint32_t i = header[0] ? buckets[hash % header[0]] : 0; i && i >= header[1]; i++) {
		void *function = definition(object, i, search->name, search->version);

		if (function || chains[i - header[1]] & 1)
			return function;
	}
	return NULL;
}

static void *find_function(const Object *object, const Search *search)
{
	const uint32_t *gnu_hash = dynamic_table(object, DT_GNU_HASH);
	const uint32_t *hash = dynamic_table(object, DT_HASH);
	void *function = NULL;

	if (gnu_hash)
		return find_by_gnu_hash(object, gnu_hash, search);
	/* The older table's second word is the number of symbols. */
	for (uint32_t i = 1; hash && !function && i < hash[1]; i++)
		function = definition(object, i, search->name, search->version);
	return function;
}

void *object_symbol(const Object *object, const char *name)
{
	return find_function(object, &(Search){ .name = name });
}

static void open_table(Imports *imports, long table, long size, size_t first)
{
	const ElfW(Rela) *entries = dynamic_table(imports->object, table);

	imports->symbols = dynamic_table(imports->object, DT_SYMTAB);
	imports->strings = dynamic_table(imports->object, DT_STRTAB);
	imports->next = entries ? entries + first : NULL;
	imports->end = entries ? AT_OFFSET(entries, dynamic_value(imports->object, size)) : NULL;
}

bool imports_next(Imports *imports)
{
	for (;;) {
		while (imports->next < imports->end) {
			const ElfW(Rela) *entry = imports->next++;

			if (!IS_SLOT(ELF64_R_TYPE(entry->r_info)))
				continue;
			imports->symbol = ELF64_R_SYM(entry->r_info);
			imports->name =
				imports->strings + imports->symbols[imports->symbol].st_name;
			imports->slot = (void **)(imports->object->base + entry->r_offset);
			return true;
		}
		if (imports->table == 2)
			return false;
		/* In the second table, those without a symbol come first, and are the most. */
		if (imports->table++ == 0)
			open_table(imports, DT_JMPREL, DT_PLTRELSZ, 0);
		else
			open_table(imports, DT_RELA, DT_RELASZ,
				   dynamic_value(imports->object, DT_RELACOUNT));
	}
}

static int count_definers(struct dl_phdr_info *info, size_t size, void *userdata)
{
	Search *search = userdata;
	Object object = object_of(info);
	void *function = find_function(&object, search);

	if (function && search->count++ == 0)
		search->first = function;
	return 0;
}

void *imports_target(const Imports *imports)
{
	const Object *object = imports->object;
	Search search = { .name = imports->name, .version = version_of(object, imports->symbol) };
	void *held = *imports->slot;

	if (!object_segment(object, PT_LOAD, held) || held == find_function(object, &search))
		return held;
	/* It is lazy, and leads to the resolver, which would overwrite a hook. */
	dl_iterate_phdr(count_definers, &search);
	return search.count == 1 ? search.first : NULL;
}

void *object_import(const Object *object, const char *name)
{
	for (Imports imports = { object }; imports_next(&imports);)
		if (streq(imports.name, name))
			return imports_target(&imports);
	return NULL;
}

bool object_store(const Object *object, void **slot, void *value)
{
	const ElfW(Phdr) *relro = object_segment(object, PT_GNU_RELRO, slot);
	uintptr_t size = getauxval(AT_PAGESZ), page = (uintptr_t)slot & ~(size - 1);
	/* The loader leaves a last, partial page writable. */
	bool protected = relro && page + size <= object->base + relro->p_vaddr + relro->p_memsz;
	const ElfW(Phdr) *segment = object_segment(object, PT_LOAD, slot);

	if (!segment || !(segment->p_flags & PF_W) ||
	    (protected && mprotect((void *)page, size, PROT_READ | PROT_WRITE) < 0))
		return false;
	__atomic_store_n(slot, value, __ATOMIC_RELEASE);
	if (protected)
		(void)mprotect((void *)page, size, PROT_READ);
	return true;
}

void **object_redirect(const Object *object, const char *name, void *hook)
{
	void **last = NULL;

	for (Imports imports = { object }; imports_next(&imports);) {
		if (!streq(imports.name, name))
			continue;
		if (!object_store(object, imports.slot, hook))
			return NULL;
		last = imports.slot;
	}
	return last;
}

bool memory_peek(const void *address, void *buffer, size_t size)
{
	return process_vm_readv(getpid(), &(struct iovec){ buffer, size }, 1,
				&(struct iovec){ (void *)address, size }, 1, 0) == (ssize_t)size;
}
