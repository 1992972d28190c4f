#include "daemon/topology/identity.h"
#include "tests/unit/unit.h"

#define HASWELL (FEATURE_SSE41 | FEATURE_AVX | FEATURE_AVX2)
#define SKYLAKE (HASWELL | FEATURE_AVX512)
#define ICE_LAKE (SKYLAKE | FEATURE_AVX512_VNNI)
#define COOPER_LAKE (ICE_LAKE | FEATURE_AVX512_BF16)
#define SAPPHIRE_RAPIDS (COOPER_LAKE | FEATURE_AVX_VNNI | FEATURE_AVX512_FP16 | FEATURE_AMX)

#define INTEL(model_, stepping_, features_)                                                        \
	{                                                                                          \
		.vendor = "GenuineIntel", .family = 6, .model = (model_), .stepping = (stepping_), \
		.features = (features_), .amx_allowed = true                                       \
	}
#define AMD(family_, model_, features_)                                                            \
	{                                                                                          \
		.vendor = "AuthenticAMD", .family = (family_), .model = (model_),                  \
		.features = (features_)                                                            \
	}

static void test_target_isa_and_bf16(void **state)
{
	static const struct {
		X86Cpu cpu;
		const char *target, *isa;
		Bf16Support bf16;
	} cases[] = {
		{ INTEL(0x3f, 2, HASWELL), "haswell", "avx2", BF16_ABSENT },
		{ INTEL(0x55, 4, SKYLAKE), "skylake-avx512", "avx512_core", BF16_EMULATED },
		{ INTEL(0x55, 7, ICE_LAKE), "cascadelake", "avx512_core_vnni", BF16_EMULATED },
		{ INTEL(0x55, 11, COOPER_LAKE), "cooperlake", "avx512_core_bf16", BF16_NATIVE },
		{ INTEL(0x6a, 6, ICE_LAKE), "icelake-server", "avx512_core_vnni", BF16_EMULATED },
		{ INTEL(0x8f, 8, SAPPHIRE_RAPIDS), "sapphirerapids", "avx512_core_amx",
		  BF16_NATIVE },
		{ AMD(0x17, 0x31, HASWELL), "znver2", "avx2", BF16_ABSENT },
		{ AMD(0x19, 0x01, HASWELL), "znver3", "avx2", BF16_ABSENT },
		{ AMD(0x19, 0x11, COOPER_LAKE), "znver4", "avx512_core_bf16", BF16_NATIVE },
		/* A model that is unknown, and one whose AVX-512 a hypervisor hides. */
		{ INTEL(0x01, 0, SKYLAKE), "x86-64-v4", "avx512_core", BF16_EMULATED },
		{ INTEL(0x6a, 6, HASWELL), "x86-64-v3", "avx2", BF16_ABSENT },
		{ INTEL(0, 0, 0), "x86-64", "sse2", BF16_ABSENT },
	};

	ARRAY_FOREACH(row, cases, ELEMENTSOF(cases)) {
		CpuIdentity identity = x86_identity(&row->cpu, NULL);

		assert_string_equal(identity.target, row->target);
		assert_string_equal(identity.isa, row->isa);
		assert_int_equal(identity.bf16, row->bf16);
	}
}

static void test_a_cap_lowers_the_isa_and_not_the_target(void **state)
{
	const X86Cpu cpu = INTEL(0x8f, 8, SAPPHIRE_RAPIDS), old = INTEL(0x3f, 2, HASWELL);
	CpuIdentity identity = x86_identity(&cpu, "AVX2");

	assert_string_equal(identity.isa, "avx2");
	assert_string_equal(identity.target, "sapphirerapids");
	assert_int_equal(identity.bf16, BF16_ABSENT);
	assert_contains(identity.bf16_reason, "ONEDNN_MAX_CPU_ISA caps this CPU's avx512_core_amx");

	identity = x86_identity(&cpu, "ALL");
	assert_string_equal(identity.isa, "avx512_core_amx");
	identity = x86_identity(&old, "AVX512_CORE_AMX");
	assert_string_equal(identity.isa, "avx2");
}

static void test_amx_that_the_kernel_refuses(void **state)
{
	X86Cpu cpu = INTEL(0x8f, 8, SAPPHIRE_RAPIDS);
	CpuIdentity identity;

	cpu.amx_allowed = false;
	identity = x86_identity(&cpu, NULL);
	assert_true(identity.has_amx && !identity.amx_allowed);
	assert_int_equal(identity.bf16, BF16_NATIVE);
	assert_contains(identity.bf16_reason, "the kernel does not allow AMX");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_target_isa_and_bf16),
		cmocka_unit_test(test_a_cap_lowers_the_isa_and_not_the_target),
		cmocka_unit_test(test_amx_that_the_kernel_refuses),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
