#include "lib/dtype.h"

#include "lib/parse.h"
#include "lib/text.h"

#define NAME(constant, name, ...) [constant] = (name),
#define BYTES(constant, name, bytes, ...) [constant] = (bytes),
#define PRODUCT(constant, name, bytes, product, ...) [constant] = (product),

const char *const dtype_names[] = { DTYPES(NAME) };
const unsigned dtype_bytes[] = { DTYPES(BYTES) };
const Dtype dtype_products[] = { DTYPES(PRODUCT) };

Dtype dtype_of_name(const char *name)
{
	return dtype_first(MAX(parse_word(name, dtype_names, DTYPE_END), DTYPE_UNSET));
}

int dtype_parse(const char *text, Dtype *ret_dtype)
{
	Dtype list = DTYPE_UNSET;

	while (*(text += strspn(text, ", "))) {
		size_t length = strcspn(text, ", ");
		char name[DTYPE_TEXT_MAX];
		int dtype;

		snprintf(name, sizeof(name), "%.*s", (int)length, text);
		dtype = strcasecmp(name, "auto") == 0 ? DTYPE_AUTO
						      : parse_word(name, dtype_names, DTYPE_END);
		if (dtype < 0)
			return -EINVAL;
		list |= dtype;
		text += length;
	}
	if (!list)
		return -EINVAL;
	*ret_dtype = list;
	return 0;
}

char *dtype_format(Dtype dtype, char buffer[static DTYPE_TEXT_MAX])
{
	if (dtype == DTYPE_AUTO)
		return strcpy(buffer, "auto");
	buffer[0] = '\0';
	DTYPE_FOREACH(one, dtype)
		text_append(buffer, DTYPE_TEXT_MAX, "%s%s", buffer[0] ? "," : "", dtype_names[one]);
	return buffer;
}
