#include "daemon/api/methods.h"

int method_probe(Call *call, Error *error)
{
	return error_set(error, -EOPNOTSUPP, "this build cannot probe");
}
