#!/usr/bin/env bats
# A few seconds of each long mode, with a fixed seed. "make check-faults" runs them in full.

load ../cli/helpers

slice() { TMPDIR=$T python3 -B "$SOURCE/tests/faults/$1.py" "$2" --seed 1; }

@test "the service follows the model on simulated hosts" { slice model_simulated 2500; }
@test "the service and the kernel follow the model on this host" { slice model_host 150; }
@test "kill -9 of the service loses nothing that was acknowledged" { slice kill_service 40; }
@test "kill -9 of embedded clients loses nothing that was acknowledged" { slice kill_embedded 25; }
@test "memory and descriptors stay flat" { slice endure 20000; }
