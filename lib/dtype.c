#include "lib/dtype.h"

#include "lib/parse.h"

#define NAME(constant, name, ...) [constant] = (name),
#define BYTES(constant, name, bytes, ...) [constant] = (bytes),

const char *const dtype_names[] = { [DTYPE_AUTO] = "auto", DTYPES(NAME) };
const unsigned dtype_bytes[] = { DTYPES(BYTES) };

Dtype dtype_of_name(const char *name)
{
	return dtype_or_fp32(MAX(parse_word(name, dtype_names, DTYPE_AUTO), DTYPE_UNSET));
}
