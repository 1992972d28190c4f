#!/usr/bin/env bats
# The source's own shape, as "make lint" checks it.

load helpers

# lint_including FILE HEADER: lints a tree of that one file.
lint_including() {
	mkdir -p "$T/tree/tests" "$T/tree/${1%/*}" "$T/bin"
	cp "$SOURCE"/tests/{lint,layers} "$T/tree/tests"
	ln -sf /bin/true "$T/bin/clang-format"
	echo "#include \"$2\"" >"$T/tree/$1"
	(cd "$T" && PATH=$T/bin:$PATH tree/tests/lint "$1" --)
}

@test "lint fails on an include that points up, and passes one that points down" {
	lint_including daemon/api/a.h daemon/lease/table.h
	lint_including client/commands/a.h client/output.h
	while read -r file header; do
		run -1 lint_including "$file" "$header"
		[[ $output == *"$file:1: "* ]]
	done <<-EOF
		daemon/lease/a.h daemon/allocate/change.h
		daemon/probe/a.h daemon/manager.h
		daemon/model/a.h ../api/call.h
		daemon/plan/a.h daemon/store/store.h
		daemon/api/a.h daemon/lease/write.h
		daemon/new/a.h lib/base.h
		lib/a.h daemon/model/lease.h
		client/a.h daemon/model/lease.h
		client/a.h client/commands/run.h
		client/a.h containers/container.h
		containers/a.h client/commands/run.h
		containers/a.h containers/nri/plugin.h
		containers/nri/a.h daemon/model/lease.h
	EOF
}

@test "no two types share a name" {
	cd "$SOURCE"
	grep -roP --include='*.[ch]' '^(\} \K\w+(?=;)|typedef (?!struct|enum).*(\(\*\K\w+(?=\))| \K\w+(?=;)))' \
		client containers daemon lib | sort -u | cut -d: -f2 | sort >"$T/types"
	grep -qx Lease "$T/types"
	run -0 uniq -d "$T/types"
	[ -z "$output" ]
}

@test "the files of the planner and the allocator call each other in no circle" {
	cd "$SOURCE"
	local sources=(daemon/{plan,allocate}/*.c)
	cd "$BUILD"
	nm -gA "${sources[@]/%.c/.o}" | awk '{ split($1, name, ":") }
		$(NF - 1) == "U" { users[name[1], $NF]; next }
		{ homes[$NF] = name[1] }
		END { for (use in users) { split(use, part, SUBSEP); if (part[2] in homes) print part[1], homes[part[2]] } }' |
		tsort >"$T/order"
	grep -q plan/deal.o "$T/order"
}
