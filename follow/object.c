#include "follow/object.h"

#include <sys/auxv.h>
#include <sys/mman.h>

/* The hooks are tested on x86-64 alone, so elsewhere no object has a slot. */
#ifdef __x86_64__
#define IS_SLOT(type) ((type) == R_X86_64_JUMP_SLOT || (type) == R_X86_64_GLOB_DAT)
#else
#define IS_SLOT(type) false
#endif

typedef struct Search {
	const void *address;
	const char *name;
	Object found;
	void *first;
	unsigned count;
} Search;

/* A walk through the slots of one name. */
typedef struct Slots {
	const Object *object;
	const char *name;
	unsigned table;
	size_t index;
} Slots;

static Object object_of(const struct dl_phdr_info *info)
{
	return (Object){ basename(info->dlpi_name), info->dlpi_addr, info->dlpi_phdr,
			 info->dlpi_phnum };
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

void *object_symbol(const Object *object, const char *name)
{
	const uint32_t *header = dynamic_table(object, DT_GNU_HASH), *buckets, *chains;
	const ElfW(Sym) *symbols = dynamic_table(object, DT_SYMTAB);
	const char *strings = dynamic_table(object, DT_STRTAB);
	uint32_t hash = 5381;

	if (!header || !header[0] || !symbols || !strings)
		return NULL;
	for (const char *letter = name; *letter; letter++)
		hash = hash * 33 + (uint8_t)*letter;
	buckets = (const uint32_t *)((const ElfW(Addr) *)(header + 4) + header[2]);
	chains = buckets + header[0];
	for (uint32_t i = buckets[hash % header[0]]; i && i >= header[1]; i++) {
		if (symbols[i].st_shndx != SHN_UNDEF &&
		    ELF64_ST_TYPE(symbols[i].st_info) == STT_FUNC &&
		    streq(strings + symbols[i].st_name, name))
			return (void *)(object->base + symbols[i].st_value);
		if (chains[i - header[1]] & 1)
			break;
	}
	return NULL;
}

static void **next_slot(Slots *slots)
{
	const Object *object = slots->object;
	const ElfW(Sym) *symbols = dynamic_table(object, DT_SYMTAB);
	const char *strings = dynamic_table(object, DT_STRTAB);

	for (; symbols && strings && slots->table < 2; slots->table++, slots->index = 0) {
		const ElfW(Rela) *entries =
			dynamic_table(object, slots->table ? DT_RELA : DT_JMPREL);
		size_t size = dynamic_value(object, slots->table ? DT_RELASZ : DT_PLTRELSZ);

		/* Those without a symbol come first, and are the most. */
		if (slots->table)
			slots->index = MAX(slots->index, dynamic_value(object, DT_RELACOUNT));
		while (entries && slots->index < size / sizeof(*entries)) {
			const ElfW(Rela) *entry = &entries[slots->index++];

			if (IS_SLOT(ELF64_R_TYPE(entry->r_info)) &&
			    streq(strings + symbols[ELF64_R_SYM(entry->r_info)].st_name,
				  slots->name))
				return (void **)(object->base + entry->r_offset);
		}
	}
	return NULL;
}

static int count_definers(struct dl_phdr_info *info, size_t size, void *userdata)
{
	Search *search = userdata;
	Object object = object_of(info);
	void *symbol = object_symbol(&object, search->name);

	if (symbol && search->count++ == 0)
		search->first = symbol;
	return 0;
}

void *object_import(const Object *object, const char *name)
{
	void **slot = next_slot(&(Slots){ object, name });
	Search search = { .name = name };

	if (!slot)
		return NULL;
	if (!object_segment(object, PT_LOAD, *slot) || *slot == object_symbol(object, name))
		return *slot;
	/* It is lazy, and leads to the resolver, which would overwrite a hook. */
	dl_iterate_phdr(count_definers, &search);
	return search.count == 1 ? search.first : NULL;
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
	Slots slots = { object, name };
	void **last = NULL;

	for (void **slot; (slot = next_slot(&slots)); last = slot)
		if (!object_store(object, slot, hook))
			return NULL;
	return last;
}
