//! The builtins, attributes and library functions whose effects recut knows. A compiler may give
//! any other such word a meaning that involves code which it does not name, so a declaration that
//! has one is marked as unknown.

use std::sync::LazyLock;

use rustc_hash::FxHashSet;

type Words = LazyLock<FxHashSet<&'static [u8]>>;

fn set(words: &'static str) -> FxHashSet<&'static [u8]> {
    words.split_whitespace().map(str::as_bytes).collect()
}

/// The values of `__cplusplus` and `__STDC_VERSION__` for C++23 and C23.
pub const NEWEST_CXX: u32 = 202302;
pub const NEWEST_C: u32 = 202311;

/// Functions that compilers call in place of others, but only if they are declared, and the types
/// that Clang needs to declare builtins.
pub const OPTIONAL_CALLS: &str = "bcmp mempcpy stpcpy stpncpy puts_unlocked putchar_unlocked \
    fputc_unlocked fputs_unlocked fwrite_unlocked sincos sincosf sincosl exp10 exp10f exp10l \
    FILE jmp_buf sigjmp_buf ucontext_t";

/// What C++ looks up for code that does not spell it: for allocation, range-for, structured
/// bindings, `typeid`, comparisons, coroutines and Clang's hints.
pub const IMPLICIT_IN_CXX: &str = "std initializer_list align_val_t nothrow_t nothrow \
    destroying_delete_t terminate begin end get tuple_size tuple_element value type type_info \
    strong_ordering weak_ordering partial_ordering equal equivalent less greater unordered \
    experimental coroutine_traits coroutine_handle promise_type get_return_object \
    get_return_object_on_allocation_failure initial_suspend final_suspend return_void return_value \
    yield_value unhandled_exception await_transform await_ready await_suspend await_resume \
    from_address from_promise address c_str";

/// Each of these also exists with the suffix of a floating-point type, as `floorf` does.
static MATHS: Words = LazyLock::new(|| {
    set(
        "acos acosh asin asinh atan atan2 atanh cabs cacos cacosh carg casin casinh catan catanh \
        cbrt ccos ccosh ceil cexp cexpi cimag clog clog10 conj copysign cos cosh cpow cproj creal \
        csin csinh csqrt ctan ctanh drem erf erfc exp exp10 exp2 expm1 fabs fdim finite floor fma \
        fmax fmin fmod frexp gamma huge_val hypot ilogb inf isinf isnan j0 j1 jn ldexp lgamma llrint \
        llround log log10 log1p log2 logb lrint lround modf nan nans nearbyint nextafter nexttoward \
        pow pow10 powi remainder remquo rint round roundeven scalb scalbln scalbn signbit \
        significand sin sincos sinh sqrt tan tanh tgamma trunc y0 y1 yn",
    )
});

const FLOAT_SUFFIXES: &[&str] = &[
    "", "f", "l", "q", "f16", "f16b", "f32", "f64", "f128", "f32x", "f64x", "f128x",
];

static LIBRARY: Words = LazyLock::new(|| {
    set(
        "abort abs aligned_alloc alloca atexit bcmp bcopy bzero calloc exit _exit _Exit ffs ffsl \
        ffsll fprintf fputc fputs free fscanf fwrite imaxabs index isalnum isalpha isascii isblank \
        iscntrl isdigit isgraph islower isprint ispunct isspace isupper isxdigit labs llabs longjmp \
        malloc mcount memccpy memchr memcmp memcpy memmove mempcpy memrchr memset posix_memalign \
        printf putc putchar puts realloc rindex scanf setjmp snprintf sprintf sscanf stpcpy stpncpy \
        strcasecmp strcat strchr strcmp strcpy strcspn strdup strftime strlen strncasecmp strncat \
        strncmp strncpy strndup strnlen strpbrk strrchr strspn strstr toascii tolower toupper \
        vfprintf vprintf vsnprintf vsprintf wcschr wcscmp wcslen wcsncmp wmemchr wmemcmp wmemcpy \
        wmemmove",
    )
});

/// Of the runtime libraries' names, which compilers call and take declarations of into account.
#[rustfmt::skip]
const RUNTIME_PREFIXES: &[&str] = &[
    "__cxa_", "__gxx_", "__gcc_", "_Unwind_", "__stack_chk_", "__dso_handle", "__dynamic_cast",
    "__tls_get_addr", "__emutls_", "__cyg_profile_", "__fentry__", "__atomic_", "__sync_", "__cpu_",
    "__aeabi_", "__aarch64_", "__kmpc_", "GOMP_", "omp_", "_GLOBAL_", "_Z",
];

/// Names of libgcc's arithmetic end in a machine mode, and most in a count of operands.
const MODES: &[&str] = &[
    "si", "di", "ti", "hf", "bf", "sf", "df", "xf", "tf", "hc", "sc", "dc", "xc", "tc",
];

/// Without `__builtin_`.
static BUILTINS: Words = LazyLock::new(|| {
    set(
        "COLUMN FILE FILE_NAME FUNCSIG FUNCTION LINE add_overflow add_overflow_p addc addcb addcl \
        addcll addcs addressof align_down align_up alloca_with_align assoc_barrier assume \
        assume_aligned assume_dereferenceable bit_cast bitreverse8 bitreverse16 bitreverse32 \
        bitreverse64 bswap16 bswap32 bswap64 bswap128 c23_va_start char_memchr choose_expr \
        classify_type __clear_cache clear_padding clrsb clrsbg clrsbl clrsbll clz clzg clzl clzll \
        clzs complex constant_p convertvector cpu_init cpu_is cpu_supports ctz ctzg ctzl ctzll ctzs \
        debugtrap dump_struct dynamic_object_size expect expect_with_probability \
        extract_return_addr ffsg flt_rounds fpclassify frame_address has_attribute is_aligned \
        is_constant_evaluated is_corresponding_member is_implicit_lifetime \
        is_pointer_interconvertible_with_class is_virtual_base_of isfinite isfpclass isgreater \
        isgreaterequal isinf_sign isless islessequal islessgreater isnormal issignaling \
        issubnormal isunordered iszero iseqsig launder memcpy_inline memset_inline ms_va_list \
        mul_overflow mul_overflow_p nondeterministic_value nontemporal_load nontemporal_store \
        object_size offsetof operator_delete operator_new parity parityg parityl parityll popcount \
        popcountg popcountl popcountll prefetch readcyclecounter ret_type return_address \
        sadd_overflow saddl_overflow saddll_overflow shuffle shufflevector smul_overflow \
        smull_overflow smulll_overflow source_location speculation_safe_value ssub_overflow \
        ssubl_overflow ssubll_overflow sub_overflow sub_overflow_p subc subcb subcl subcll subcs \
        sysv_va_list tgmath thread_pointer trap types_compatible_p uadd_overflow uaddl_overflow \
        uaddll_overflow umul_overflow umull_overflow umulll_overflow unpredictable unreachable \
        usub_overflow usubl_overflow usubll_overflow va_arg va_arg_pack va_arg_pack_len va_copy \
        va_end va_list va_start verbose_trap",
    )
});

/// Machine instructions and the like, which see only their operands.
#[rustfmt::skip]
const BUILTIN_FAMILIES: &[&str] = &[
    "ia32_", "aarch64_", "arm_", "neon_", "sve_", "altivec_", "vec_", "vsx_", "riscv_", "s390_",
    "elementwise_", "reduce_", "rotateleft", "rotateright", "stdc_", "coro_",
];

/// Type traits, atomic operations and other keywords that are written like calls.
#[rustfmt::skip]
const KEYWORD_FAMILIES: &[&str] = &[
    "__is_", "__has_", "__add_", "__remove_", "__make_", "__reference_", "__array_", "__atomic_",
    "__c11_atomic_", "__sync_", "__decay", "__integer_pack", "__bases", "__direct_bases",
    "__datasizeof", "__real", "__imag", "_mm_", "_m_", "__rdtsc", "_xgetbv", "_xsetbv",
];

/// Types that the compiler declares.
#[rustfmt::skip]
const TYPE_FAMILIES: &[&str] = &[
    "_Float", "_Decimal", "__float", "__fp16", "__bf16", "__int128_t", "__uint128_t",
    "__builtin_va_list", "__builtin_ms_va_list", "__builtin_sysv_va_list",
];

/// Attributes that emit an entity, or export one, with no use of it.
pub const KEEPING_ATTRIBUTES: &[&str] = &[
    "used",
    "retain",
    "constructor",
    "destructor",
    "alias",
    "ifunc",
    "weak",
    "weakref",
    "symver",
    "section",
    "externally_visible",
    "dllexport",
    "target_clones",
    "target_version",
    "cpu_dispatch",
    "cpu_specific",
    "init_priority",
];

/// Attributes that in a block concern only a statement, a local variable or a field.
pub const LOCAL_ATTRIBUTES: &[&str] = &[
    "unused",
    "maybe_unused",
    "fallthrough",
    "likely",
    "unlikely",
    "assume",
    "aligned",
    "cleanup",
    "musttail",
    "uninitialized",
    "vector_size",
    "suppress",
    "no_unique_address",
    "packed",
];

/// Attributes that act only where their entity is used.
static ATTRIBUTES: Words = LazyLock::new(|| {
    set(
        "abi_tag access acquire_capability acquire_shared_capability acquired_after acquired_before \
        align_value alloc_align alloc_size always_inline analyzer_noreturn annotate annotate_type \
        artificial assert_capability assert_exclusive_lock assert_shared_capability \
        assert_shared_lock assume_aligned callable_when capability carries_dependency cdecl cold \
        common const consumable convergent copy coro_await_elidable counted_by deprecated \
        designated_init diagnose_as_builtin diagnose_if disable_sanitizer_instrumentation \
        disable_tail_calls enable_if enum_extensibility error exclude_from_explicit_instantiation \
        exclusive_lock_function exclusive_locks_required exclusive_trylock_function ext_vector_type \
        fastcall fd_arg fd_arg_read fd_arg_write flag_enum flatten force_align_arg_pointer format \
        format_arg function_return gcc_struct gnu_inline guarded_by guarded_var hot indirect_branch \
        indirect_return internal_linkage interrupt leaf lifetime_capture_by lifetimebound \
        lock_returned lockable locks_excluded malloc may_alias min_vector_width minsize mode ms_abi \
        ms_struct naked neon_polyvector_type neon_vector_type no_address_safety_analysis no_builtin \
        no_caller_saved_registers no_dangling no_destroy no_icf no_instrument_function \
        no_profile_instrument_function no_sanitize no_sanitize_address no_sanitize_coverage \
        no_sanitize_memory no_sanitize_thread no_sanitize_undefined no_specializations \
        no_split_stack no_stack_protector no_thread_safety_analysis nocf_check \
        noclone nocommon nodebug nodiscard noduplicate noescape noinline noipa nomerge nonnull \
        nonnull_if_nonzero nonstring noplt noreturn _Noreturn not_tail_called nothrow \
        null_terminated_string_arg optimize optnone overloadable Owner param_typestate \
        pass_dynamic_object_size pass_object_size patchable_function_entry Pointer preferred_name \
        preferred_type preserve_all preserve_most preserve_none pt_guarded_by pt_guarded_var pure \
        regparm reinitializes release_capability release_generic_capability \
        release_shared_capability reproducible require_constant_initialization requires_capability \
        requires_shared_capability return_typestate returns_nonnull returns_twice scoped_lockable \
        sentinel set_typestate shared_lock_function shared_locks_required shared_trylock_function \
        simd stack_protect standalone_debug stdcall strict_flex_array sysv_abi target \
        test_typestate tls_model transparent_union trivial_abi try_acquire_capability \
        try_acquire_shared_capability type_visibility unavailable unlock_function unsafe_buffer_usage \
        unsequenced using_if_exists vectorcall visibility warn_if_not_aligned warn_unused \
        warn_unused_result warning xray_always_instrument xray_log_args xray_never_instrument \
        zero_call_used_regs",
    )
});

fn starts_with_any(word: &[u8], prefixes: &[&str]) -> bool {
    prefixes.iter().any(|it| word.starts_with(it.as_bytes()))
}

/// A function of the C library that compilers know, and may call unasked.
pub fn is_library_function(name: &[u8]) -> bool {
    let checked = (name.strip_prefix(b"__")).and_then(|rest| rest.strip_suffix(b"_chk"));
    let plain = checked.or(name.strip_suffix(b"_unlocked")).unwrap_or(name);
    LIBRARY.contains(plain)
        || FLOAT_SUFFIXES
            .iter()
            .filter_map(|suffix| name.strip_suffix(suffix.as_bytes()))
            .any(|stem| MATHS.contains(stem))
}

pub fn is_runtime_name(name: &[u8]) -> bool {
    let stem = name.strip_suffix(b"2").or(name.strip_suffix(b"3"));
    let stem = stem.or(name.strip_suffix(b"4")).unwrap_or(name);
    starts_with_any(name, RUNTIME_PREFIXES)
        || name.starts_with(b"__") && MODES.iter().any(|mode| stem.ends_with(mode.as_bytes()))
}

/// `name` is what follows `__builtin_`.
pub fn is_builtin(name: &[u8]) -> bool {
    BUILTINS.contains(name) || starts_with_any(name, BUILTIN_FAMILIES) || is_library_function(name)
}

pub fn is_keyword(word: &[u8]) -> bool {
    starts_with_any(word, KEYWORD_FAMILIES) || is_builtin_type(word)
}

/// Whether it is a built-in trait that gives a type, as `__remove_cv(T)` does.
pub fn is_trait(word: &[u8]) -> bool {
    starts_with_any(word, &["__add_", "__remove_", "__make_", "__decay"])
}

pub fn is_builtin_type(word: &[u8]) -> bool {
    starts_with_any(word, TYPE_FAMILIES)
}

/// `name` is without its namespace and the underscores around it.
pub fn is_attribute(name: &[u8]) -> bool {
    let mut listed = KEEPING_ATTRIBUTES.iter().chain(LOCAL_ATTRIBUTES);
    ATTRIBUTES.contains(name) || listed.any(|it| it.as_bytes() == name)
}

/// Whether the language keeps this spelling for the implementation.
pub fn is_reserved(word: &[u8]) -> bool {
    matches!(word, [b'_', b'_' | b'A'..=b'Z', ..])
}
