#!/usr/bin/env bats
# No program sees its count rise, and only tested code sees it fall. With real PyTorch, on GNU's,
# LLVM's and Intel's OpenMP.

load ../cli/helpers
load ../cli/restless
load follow

setup() {
	common_setup
	use_two_cores
	ignore_load
	unset LD_PRELOAD GOMP_SPINCOUNT KMP_BLOCKTIME OMP_WAIT_POLICY
	needs_modules torch threadpoolctl
	export PYTHONDONTWRITEBYTECODE=1
}

# on gnu|llvm|intel: has PYTHON run PyTorch on that OpenMP, and sets RUNTIME to its file.
on() {
	if [ "$1" = gnu ]; then
		[ -n "${NUMAPIN_TEST_GNU_PYTHON-}" ] || skip "needs NUMAPIN_TEST_GNU_PYTHON"
		NUMAPIN_TEST_PYTHON=$NUMAPIN_TEST_GNU_PYTHON needs_modules torch threadpoolctl
	fi
	case $1 in
	gnu) RUNTIME=$PREFIX/lib/libgomp.so.1 ;;
	llvm) RUNTIME=$PREFIX/lib/libomp.so ;;
	intel) export RUNTIME=$PREFIX/intel/lib/libiomp5.so LD_PRELOAD=$PREFIX/intel/lib/libiomp5.so ;;
	esac
	[ -e "$RUNTIME" ] || skip "needs $RUNTIME"
}

# sees 'OUTPUT' SCENE...: of scenes.py, as a job with the options in FOLLOW.
sees() {
	run -0 --separate-stderr timeout "$PATIENCE" "${RUN[@]}" --follow "${FOLLOW:-auto}" -- \
		"$PYTHON" "$PROGRAMS/scenes.py" "${@:2}"
	[ "$output" = "$1" ]
}

# The next job starts on one core, and can have two.
start_narrow() {
	NEIGHBOUR=$(numapin reserve --cores 1 --ttl 10m --json | jq -r '.placements[0].lease')
	export NEIGHBOUR
}

# build_regions [RUNTIME]: sets REGIONS.
build_regions() {
	REGIONS=$T/libregions.so
	cc -O2 -fopenmp -fPIC -c -o "$T/regions.o" "$PROGRAMS/regions.c"
	cc -shared -Wl,-z,lazy -o "$REGIONS" "$T/regions.o" "${1:-$RUNTIME}" -Wl,-rpath,"$(dirname "${1:-$RUNTIME}")"
}

# As a wheel's copy, it has a name of its own.
copy_libgomp() {
	LC_ALL=C sed 's/libgomp\.so\.1/libgomp-x.so/' "$(cc -print-file-name=libgomp.so.1)" >"$T/libgomp-x.so"
}

extension_sums() {
	on "$1"
	local extension=$BATS_FILE_TMPDIR/${PREFIX##*/}/slots.so
	mkdir -p "${extension%/*}"
	[ -e "$extension" ] || c++ -std=c++20 -fopenmp -fPIC -shared -o "$extension" "$PROGRAMS/slots.cpp" \
		-I"$PREFIX/include" -L"$PREFIX/lib" -Wl,-rpath,"$PREFIX/lib" -ltorch_cpu -lc10
	sees '1000 slots.so' slots "$extension"
	start_narrow
	sees '1000 slots.so' slots "$extension"
}

@test "GNU: an extension's slots, made while shrunk or before growth, suffice" { extension_sums gnu; }
@test "LLVM: an extension's slots, made while shrunk or before growth, suffice" { extension_sums llvm; }
@test "Intel: an extension's slots, made while shrunk or before growth, suffice" { extension_sums intel; }

stops_at_first_call() {
	on "$1"
	build_regions
	sees '1 2 2 libregions.so' beside "$REGIONS" "${@:2}"
}

@test "GNU: a parallel region ends following, and loading does not" { stops_at_first_call gnu open_region; }
@test "LLVM: a parallel region ends following, and loading does not" { stops_at_first_call llvm open_llvm_region; }
@test "Intel: a parallel region ends following, and loading does not" { stops_at_first_call intel open_llvm_region; }
@test "asking for the count ends following, also for a library that was loaded without variables" {
	stops_at_first_call llvm ask cleared
}

@test "a library without start files, whose loading goes unseen, ends following" {
	on llvm
	cc -shared -fPIC -fopenmp -nostartfiles -o "$T/libbare.so" "$PROGRAMS/regions.c"
	sees '2 2 2 libbare.so' beside "$T/libbare.so" ask
}

@test "a library that is bound lazily is watched, or ends following where its runtime is in doubt" {
	on llvm
	build_regions
	sees '1 2 2 libregions.so' beside "$REGIONS" ask lazy
	on intel
	sees '2 2 2 libregions.so' beside "$REGIONS" ask lazy
}

@test "a library that was loaded before PyTorch is watched too, and remembered if it was called" {
	on gnu
	build_regions
	sees '1 2 libregions.so' before "$REGIONS" loaded
	sees '2 2 libregions.so' before "$REGIONS" called
}

@test "a library on another OpenMP runtime ends nothing" {
	on llvm
	copy_libgomp
	# This library is loaded first, so it binds to the copy.
	build_regions "$T/libgomp-x.so"
	sees '1 2 nothing' before "$REGIONS" called
}

@test "--follow all lets any library see the lowered count" {
	on llvm
	build_regions
	FOLLOW=all sees '1 1 1 nothing' beside "$REGIONS" open_region
}

starts_with_the_most() {
	on "$1"
	start_narrow
	sees '1 2 2 2' grown
}

@test "GNU: PyTorch starts with the most threads that the job can come to use" { starts_with_the_most gnu; }
@test "LLVM: PyTorch starts with the most threads that the job can come to use" { starts_with_the_most llvm; }
@test "Intel: PyTorch starts with the most threads that the job can come to use" { starts_with_the_most intel; }

@test "another library's OpenMP goes by the mask" {
	on gnu
	copy_libgomp
	start_narrow
	sees '2 1' after "$T/libgomp-x.so"
}

@test "a count that was read before PyTorch loaded never rises" {
	for runtime in llvm gnu; do
		on $runtime
		build_regions
		start_narrow
		sees '1 1 1' asked_on_one_core "$REGIONS"
	done
}

@test "a count that the user or the program has written stands, even if it equals numapin's" {
	start_narrow
	sees '1 1 1 1' grown OMP_NUM_THREADS=1
	start_narrow
	sees '1 1 1 1' grown MKL_NUM_THREADS=1
	start_narrow
	run -0 "${RUN[@]}" -- env OMP_NUM_THREADS=1 "$PYTHON" "$PROGRAMS/scenes.py" grown
	[ "$output" = '1 1 1 1' ]
}

@test "a mask that the program has chosen decides its count" {
	run -0 "${RUN[@]}" -- taskset -c "$A" "$PYTHON" -c 'import torch; print(torch.get_num_threads())'
	[ "$output" = 1 ]
}

@test "GNU: a program that defaults to one thread gets one, and its child runs" {
	on gnu
	sees '1 0' forking
	sees '1 0' forking late
}

@test "a limit that is set while shrunk holds, and ends" {
	for runtime in llvm gnu; do
		on $runtime
		sees '1 2 nothing' limited
	done
}

@test "Python sees and sets its own count, also when an operation calls it" {
	sees '1 1 2 2' set_by_program
	sees '2 1 1 2' called_back
}

@test "threads that no longer follow spin only briefly on fewer cores" {
	on llvm
	build_regions
	sees '20 20 1 20' spinning "$REGIONS"
}

@test "status and doctor name the library" {
	on llvm
	build_regions
	mv "$REGIONS" "$T/"$'lib\e[1m with a name of over thirty-two bytes.so'
	start_ready "${RUN[@]}" -- "$PYTHON" -c 'import ctypes, sys, torch
matrix = torch.rand(256, 256)
matrix @ matrix
ctypes.CDLL(sys.argv[1]).ask()
print("ready", flush=True)
while True: matrix @ matrix' "$T"/lib*bytes.so
	eventually lease_is "$PID" '[.follows, .follow_stopped_by] | tojson' \
		'[[],"lib\u001b[1m with a name of over thirty-two bytes.so"]'
	run -0 numapin status
	[[ $output == *"does not follow its lease: lib"*"bytes.so uses its threads"* && $output != *$'\e'* ]]
	run numapin doctor "$PID"
	[[ $output == *"no: lib"*"bytes.so uses"* && $output != *$'\e'* ]]
}

@test "oneTBB's tasks find their workers after a shrink, and in a job that starts on one core" {
	build_on_tbb "$PROGRAMS/tasks.cpp"
	# shellcheck disable=SC2016  # the job's shell expands it
	run -0 timeout 60 "${RUN[@]}" -- "$T/program" 'numapin repin $PPID --cores 1 --elastic >/dev/null; sleep 0.1'
	[ "$output" = '2 threads met' ]
	start_narrow
	run -0 timeout 60 "${RUN[@]}" -- "$T/program"
	[ "$output" = '2 threads met' ]
}
