/* Stands in for a runtime, under that runtime's file name: prints what it reads of a variable. */
#include <stdio.h>
#include <stdlib.h>

__attribute__((constructor)) static void print_variable(void)
{
	puts(getenv(getenv("READS") ?: "") ?: "unset");
}
