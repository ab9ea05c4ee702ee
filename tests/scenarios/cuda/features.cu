// Device code that depends on text away from its own lines. Each `//>` line is an edit.
#include <cassert>
#include <cstdio>
#include <limits>

constexpr int threads = 128;
constexpr int blocks = 2;
constexpr int unrolled = 2;
constexpr int alignment = 16;
constexpr float ratio = 0.1f;
constexpr double precise = 0.1000000000000001;
constexpr float zero = 0.0f;
constexpr float missing = __builtin_inff();
constexpr float tiny = 1e-45f;
__device__ constexpr char text[] = "a\0b";
#define BEFORE_KERNEL
#define BEFORE_HELPER
#define BEFORE_FIELD
#define IN_BRANCH
#define PARAMETER
using Pointer = int *;
using Shaky = int;
using Passed = const int &;
using Number = long;
using Big = long long;
enum Product : Big {};
enum class Kind : int { one, two = 5 };
struct Base { __device__ virtual int get() { return 1; } };
struct Derived : Base { __device__ int get() override { return 2; } };
struct Pair { float first = 1; int bits : 3; };
struct alignas(alignment) Wide { float a, b, c, d; };
struct Tight {
    char c;
    BEFORE_FIELD
    int i;
};
template <class T> struct Traits { static constexpr int step = 1; };
template <class T> __device__ T factor = T(3);
__constant__ int table[] = {1, 2};
__device__ int counter;

BEFORE_HELPER
__device__ int helper(Passed value, int *extra);
__device__ int helper(Passed value, int *extra) { return extra ? value * *extra : value; }
__device__ int chosen(double) { return 1; }
/* Another overload */

BEFORE_KERNEL
__global__ void
__launch_bounds__(threads, blocks)
kernel(Pointer in, Pointer out, Shaky *flag, Wide *wide, Tight *tight, float *real, double *exact,
       Kind kind, Number n,
       PARAMETER const Pair pair) {
    __shared__ alignas(alignment) int shared[8];
#pragma unroll unrolled
    for (Number i = 0; i < n; i += Traits<Number>::step) out[i] = in[i] + *flag + *flag;
    if (kind == Kind::two)
        IN_BRANCH
        shared[n] = helper(in[0], in) + chosen(1);
    Derived derived;
    Base *base = &derived;
    Pair local;
    wide[0] = wide[1];
    real[0] = ratio + local.first; real[1] = zero; real[2] = missing; real[3] = tiny;
    *exact = precise + Product(n) * Product(n) / 7;
    out[0] = base->get() + factor<int> + table[n] + counter + tight->i + shared[0] + text[n] + (&pair)[n].bits;
    assert(n != 3);
}

template <class F> __global__ void apply(F f, int *p) { *p = f(*p); }

int launch(int *p) {
    int captured = 1;
    apply<<<1, 1>>>([=] __device__(int x) { return x + captured; }, p);
    return 7;
}

//> threads = 128 => threads = 64
//> blocks = 2 => blocks = 3
//> (threads, blocks) => (threads, blocks, 4)
//> unrolled = 2 => unrolled = 1
//> alignment = 16 => alignment = 4
//> ratio = 0.1f => ratio = 0.10000001f
//> 0.1000000000000001 => 0.10000000000000012
//> zero = 0.0f => zero = -0.0f
//> __builtin_inff() => -__builtin_inff()
//> __builtin_inff() => __builtin_nanf("1")
//> __builtin_inff() => __builtin_nanf("2")
//> __builtin_inff() => -__builtin_nanf("2")
//> Big = long long => Big = __int128
//> Big = long long => Big __attribute__((mode(TI))) = long long
//> 1e-45f => 3e-45f
//> a\0b => a\0c
//> define BEFORE_KERNEL => define BEFORE_KERNEL __cluster_dims__(2, 1, 1)
//> define BEFORE_KERNEL => define BEFORE_KERNEL static
//> define BEFORE_KERNEL => define BEFORE_KERNEL extern "C"
//> define BEFORE_KERNEL => define BEFORE_KERNEL __attribute__((visibility("hidden")))
//> define BEFORE_HELPER => define BEFORE_HELPER __noinline__
//> define BEFORE_HELPER => define BEFORE_HELPER __forceinline__
//> define BEFORE_HELPER => define BEFORE_HELPER inline
//> define BEFORE_HELPER => define BEFORE_HELPER static
//> define BEFORE_HELPER => define BEFORE_HELPER __attribute__((nonnull))
//> define BEFORE_HELPER => define BEFORE_HELPER __attribute__((weak))
//> define BEFORE_HELPER => define BEFORE_HELPER __attribute__((cold))
//> define BEFORE_HELPER => define BEFORE_HELPER __attribute__((const))
//> define BEFORE_HELPER => define BEFORE_HELPER __attribute__((aligned(64)))
//> define BEFORE_HELPER => define BEFORE_HELPER __attribute__((visibility("hidden")))
//> define BEFORE_HELPER => define BEFORE_HELPER __attribute__((externally_visible, unused))
//> define BEFORE_FIELD => define BEFORE_FIELD __attribute__((packed))
//> define BEFORE_FIELD => define BEFORE_FIELD alignas(16)
//> struct Tight { => \n#pragma pack(1)\nstruct Tight {
//> define IN_BRANCH => define IN_BRANCH [[unlikely]]
//> define PARAMETER => define PARAMETER __grid_constant__
//> Pointer = int * => Pointer = int *__restrict__
//> Shaky = int => Shaky = volatile int
//> Shaky = int => Shaky __attribute__((aligned(1))) = int
//> Passed = const int & => Passed = int
//> Number = long => Number = unsigned long
//> Kind : int => Kind : char
//> two = 5 => two = 6
//> override { return 2; } => final { return 3; }
//> first = 1 => first = 2
//> bits : 3 => bits : 4
//> step = 1 => step = 2
//> T(3) => T(4)
//> {1, 2} => {1, 3}
//> __device__ int counter => __managed__ int counter
//> /* Another overload */ => __device__ int chosen(int) { return 2; }
//> /* Another overload */ => \n\n
//> int captured => long captured
