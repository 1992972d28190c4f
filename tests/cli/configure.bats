#!/usr/bin/env bats
# What configure refuses.

load helpers

@test "hwloc 3, whose calls differ" {
	cd "$T"
	printf 'Name: hwloc\nDescription: A later one\nVersion: 3.0.0a1\nLibs: -lhwloc\n' >hwloc.pc
	# It would first refuse a source folder that is configured itself.
	mkdir -p source/client
	cp -r "$SOURCE"/{configure,build-aux} source
	: >source/client/main.c
	unset HWLOC_CFLAGS HWLOC_LIBS
	PKG_CONFIG_PATH=$T run -1 source/configure --quiet
	[[ $output == *"please install"*"hwloc < 3"* ]]
	echo '#define HWLOC_API_VERSION 0x30000' >hwloc.h
	run -1 source/configure --quiet HWLOC_CFLAGS="-I$T" HWLOC_LIBS=-lhwloc
	[[ $output == *"please install"*"hwloc < 3"* ]]
}
