#include "daemon/topology/identity.h"

#include <sys/auxv.h>
#include <sys/utsname.h>

#include "lib/text.h"

#define SET_TEXT(array, ...) snprintf((array), sizeof(array), __VA_ARGS__)

enum {
	ISA_AVX = FEATURE_SSE41 | FEATURE_AVX,
	ISA_AVX2 = ISA_AVX | FEATURE_AVX2,
	ISA_AVX2_VNNI = ISA_AVX2 | FEATURE_AVX_VNNI,
	ISA_AVX2_VNNI_2 = ISA_AVX2_VNNI | FEATURE_AVX_VNNI_2,
	ISA_AVX512 = ISA_AVX2 | FEATURE_AVX512,
	ISA_VNNI = ISA_AVX512 | FEATURE_AVX512_VNNI,
	ISA_BF16 = ISA_VNNI | FEATURE_AVX512_BF16,
	ISA_FP16 = ISA_BF16 | FEATURE_AVX_VNNI | FEATURE_AVX512_FP16,
	ISA_AMX = ISA_BF16 | FEATURE_AMX,
	ISA_AMX_FP16 = ISA_AMX | FEATURE_AMX_FP16,
};

typedef struct Isa {
	const char *name, *alias;
	unsigned needs;
	unsigned also_allows; /* as a cap */
} Isa;

/* The best first. */
static const Isa isas[] = {
	{ "avx512_core_amx_fp16", "avx10_1_512_amx_fp16", ISA_AMX_FP16, ISA_FP16 },
	{ "avx512_core_amx", "avx10_1_512_amx", ISA_AMX, ISA_FP16 },
	{ "avx512_core_fp16", "avx10_1_512", ISA_FP16 },
	{ "avx512_core_bf16", NULL, ISA_BF16 },
	{ "avx512_core_vnni", NULL, ISA_VNNI },
	{ "avx512_core", NULL, ISA_AVX512 },
	{ "avx2_vnni_2", NULL, ISA_AVX2_VNNI_2 },
	{ "avx2_vnni", NULL, ISA_AVX2_VNNI },
	{ "avx2", NULL, ISA_AVX2 },
	{ "avx", NULL, ISA_AVX },
	{ "sse41", NULL, FEATURE_SSE41 },
};

typedef struct Target {
	const char *name;
	unsigned needs;
	unsigned family;
	uint8_t models[8]; /* Intel's, to the first 0; AMD's first and last */
	unsigned first_stepping;
} Target;

/* In each table the first match holds. */
static const Target intel_targets[] = {
	{ "nehalem", FEATURE_SSE41, 6, { 0x1a, 0x1e, 0x1f, 0x2e } },
	{ "westmere", FEATURE_SSE41, 6, { 0x25, 0x2c, 0x2f } },
	{ "sandybridge", ISA_AVX, 6, { 0x2a, 0x2d } },
	{ "ivybridge", ISA_AVX, 6, { 0x3a, 0x3e } },
	{ "haswell", ISA_AVX2, 6, { 0x3c, 0x3f, 0x45, 0x46 } },
	{ "broadwell", ISA_AVX2, 6, { 0x3d, 0x47, 0x4f, 0x56 } },
	{ "skylake", ISA_AVX2, 6, { 0x4e, 0x5e, 0x8e, 0x9e, 0xa5, 0xa6 } },
	{ "cooperlake", ISA_BF16, 6, { 0x55 }, 10 },
	{ "cascadelake", ISA_VNNI, 6, { 0x55 }, 5 },
	{ "skylake-avx512", ISA_AVX512, 6, { 0x55 } },
	{ "icelake-client", ISA_VNNI, 6, { 0x7d, 0x7e } },
	{ "icelake-server", ISA_VNNI, 6, { 0x6a, 0x6c } },
	{ "tigerlake", ISA_VNNI, 6, { 0x8c, 0x8d } },
	{ "rocketlake", ISA_VNNI, 6, { 0xa7 } },
	{ "alderlake", ISA_AVX2_VNNI, 6, { 0x97, 0x9a, 0xb7, 0xba, 0xbe, 0xbf, 0xaa, 0xac } },
	{ "arrowlake", ISA_AVX2_VNNI_2, 6, { 0xc5, 0xc6 } },
	{ "lunarlake", ISA_AVX2_VNNI_2, 6, { 0xbd } },
	{ "sierraforest", ISA_AVX2_VNNI_2, 6, { 0xaf } },
	{ "sapphirerapids", ISA_BF16, 6, { 0x8f } },
	{ "emeraldrapids", ISA_BF16, 6, { 0xcf } },
	{ "graniterapids", ISA_BF16, 6, { 0xad, 0xae } },
};

static const Target amd_targets[] = {
	{ "znver1", ISA_AVX2, 0x17, { 0x00, 0x2f } }, { "znver2", ISA_AVX2, 0x17, { 0x30, 0xff } },
	{ "znver4", ISA_BF16, 0x19, { 0x10, 0x1f } }, { "znver4", ISA_BF16, 0x19, { 0x60, 0xaf } },
	{ "znver3", ISA_AVX2, 0x19, { 0x00, 0xff } }, { "znver5", ISA_BF16, 0x1a, { 0x00, 0xff } },
};

/* A hypervisor may hide what the model has, and code built for that model would then fault. */
const char *x86_target(const X86Cpu *cpu)
{
	bool intel = streq(cpu->vendor, "GenuineIntel"), amd = streq(cpu->vendor, "AuthenticAMD");

	ARRAY_FOREACH(target, intel_targets, ELEMENTSOF(intel_targets))
		if (intel && cpu->family == target->family &&
		    has_bits(cpu->features, target->needs) && cpu->model &&
		    memchr(target->models, (int)cpu->model, sizeof(target->models)) &&
		    cpu->stepping >= target->first_stepping)
			return target->name;
	ARRAY_FOREACH(target, amd_targets, ELEMENTSOF(amd_targets))
		if (amd && cpu->family == target->family &&
		    has_bits(cpu->features, target->needs) && cpu->model >= target->models[0] &&
		    cpu->model <= target->models[1])
			return target->name;
	return NULL;
}

static const char *generic_target(unsigned features)
{
	return has_bits(features, ISA_AVX512) ? "x86-64-v4"
	       : has_bits(features, ISA_AVX2) ? "x86-64-v3"
	       : has_bits(features, ISA_AVX)  ? "x86-64-v2"
					      : "x86-64";
}

/* oneDNN ignores a value that it does not know. */
static unsigned features_under(const char *cap)
{
	ARRAY_FOREACH(isa, isas, ELEMENTSOF(isas))
		if (cap && (strcasecmp(cap, isa->name) == 0 ||
			    (isa->alias && strcasecmp(cap, isa->alias) == 0)))
			return isa->needs | isa->also_allows;
	return UINT_MAX;
}

static const char *isa_name(unsigned features)
{
	ARRAY_FOREACH(isa, isas, ELEMENTSOF(isas))
		if (has_bits(features, isa->needs))
			return isa->name;
	return "sse2";
}

static Bf16Support bf16_support(unsigned features, bool amx_allowed, const char **ret_reason)
{
	if (has_bits(features, ISA_BF16)) {
		*ret_reason = !has_bits(features, ISA_AMX) ? "AVX512_BF16"
			      : amx_allowed                ? "AMX"
					    : "AVX512_BF16; the kernel does not allow AMX, which "
					      "needs Linux 5.16";
		return BF16_NATIVE;
	}
	if (has_bits(features, ISA_AVX512) || has_bits(features, ISA_AVX2_VNNI_2)) {
		*ret_reason = "without AVX512_BF16 or AMX, oneDNN converts to fp32";
		return BF16_EMULATED;
	}
	*ret_reason = "oneDNN needs AVX-512 for it";
	return BF16_ABSENT;
}

CpuIdentity x86_identity(const X86Cpu *cpu, const char *cap)
{
	CpuIdentity identity = { .has_amx = cpu->features & FEATURE_AMX,
				 .amx_allowed = cpu->amx_allowed };
	const char *brand = cpu->brand + strspn(cpu->brand, " "), *reason;
	unsigned features = cpu->features & features_under(cap);
	int length = (int)strlen(brand);

	while (length > 0 && brand[length - 1] == ' ')
		length--;
	if (length > 0)
		SET_TEXT(identity.model, "%.*s", length, brand);
	else
		SET_TEXT(identity.model, "%s %u/%u", cpu->vendor, cpu->family, cpu->model);
	SET_TEXT(identity.target, "%s", x86_target(cpu) ?: generic_target(cpu->features));
	SET_TEXT(identity.isa, "%s", isa_name(features));
	identity.bf16 = bf16_support(features, cpu->amx_allowed, &reason);
	SET_TEXT(identity.bf16_reason, "%s", reason);
	if (!streq(identity.isa, isa_name(cpu->features)))
		text_append(identity.bf16_reason, sizeof(identity.bf16_reason),
			    "; ONEDNN_MAX_CPU_ISA caps this CPU's %s", isa_name(cpu->features));
	return identity;
}

CpuIdentity other_identity(void)
{
	CpuIdentity identity = { .bf16 = BF16_UNKNOWN, .target = "native" };
	struct utsname system = {};

	uname(&system);
	SET_TEXT(identity.isa, "%.31s", system.machine);
	SET_TEXT(identity.bf16_reason, "only the probe can tell on this architecture");
#if defined(__aarch64__) && defined(HWCAP2_BF16)
	bool native = getauxval(AT_HWCAP2) & HWCAP2_BF16;

	SET_TEXT(identity.isa, "%s", getauxval(AT_HWCAP) & HWCAP_SVE ? "sve" : "asimd");
	identity.bf16 = native ? BF16_NATIVE : BF16_ABSENT;
	SET_TEXT(identity.bf16_reason, "the CPU %s Arm's BF16 extension", native ? "has" : "lacks");
#endif
	return identity;
}
