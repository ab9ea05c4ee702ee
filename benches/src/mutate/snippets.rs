//! The code that mutations add, with placeholders:
//!
//! | Placeholder | Becomes |
//! |---|---|
//! | `$fresh` | A name that nothing else has |
//! | `$new` | Usually that, otherwise any name of the project |
//! | `$name`, `$called`, `$member`, `$macro` | A name that the project uses in that way |
//! | `$class`, `$template`, `$generic` | A class, class template or function template declared above |
//! | `$self` | The enclosing class |
//! | `$registered` | A static member of one of the project's self-registering templates |
//! | `$type`, `$n`, `$op`, `$quality` | A scalar type, a number, a binary operator, a function attribute |
//!
//! A placeholder has one value throughout a snippet.

use super::kind::Subject::{self, *};
use crate::outline::Place::{self, Body, Class, Enum, Namespace};

type Snippets = &'static [(Subject, Place, &'static str)];

#[rustfmt::skip]
pub const C_AND_CXX: Snippets = &[
    (Function, Namespace, "int $new($type);"),
    (Function, Namespace, "static inline $type $new($type $name) { return $name + $n; }"),
    (Function, Namespace, "static inline int $fresh(void) {\n  static int $name;\n  return ++$name;\n}"),
    (Function, Namespace, "static inline const char *$new(void) { return \"text $n\"; }"),
    (Function, Namespace, "static inline int $fresh(int value) { return (int)$called(value); }"),
    (Function, Namespace, "int $fresh(void) { return $n; }"),
    (Statement, Body, "(void)$n;"),
    (Statement, Body, "{ volatile int $new = $n; (void)$new; }"),
    (Statement, Body, "(void)sizeof($name);"),
    (Type, Namespace, "struct $new;"),
    (Type, Namespace, "struct $new { $type $member; };"),
    (Type, Namespace, "typedef $type $new;"),
    (Type, Namespace, "union $new { int whole; $type part; };"),
    (Member, Class, "$type $new;"),
    (Member, Class, "$type $member;"),
    (Member, Class, "unsigned $fresh : 3;"),
    (Enumerator, Enum, "$new,"),
    (Enumerator, Enum, "$fresh = $n,"),
    (Enumerator, Namespace, "enum $fresh { $new = $n };"),
    (Attribute, Namespace, "__attribute__(($quality)) static inline int $fresh(void) { return $n; }"),
    (Macro, Namespace, "#define $new $n"),
    (Macro, Namespace, "#define $fresh(x) ((x) + $n)"),
    (Macro, Namespace, "#undef $macro"),
    (Macro, Namespace, "#undef $macro\n#define $macro $n"),
    (Macro, Namespace, "#define $name $name"),
    (Macro, Namespace, "enum { $fresh = __COUNTER__ };"),
    (Macro, Namespace, "#if 0\n$name $n\n#endif"),
    (Comment, Namespace, "/* About $name.\n * See also $called(). */"),
    (Comment, Class, "// $member"),
    (Comment, Body, "/* fall through */"),
    (Constant, Namespace, "static const $type $new = $n;"),
    (Constant, Namespace, "static const char $fresh[] = \"$name\";"),
    (Constant, Namespace, "extern $type $new;"),
    (Constant, Namespace, "const $type $fresh = $n;"),
    (Constant, Namespace, "$type $fresh = $n;"),
    (UnnamedType, Namespace, "enum { $new = $n };"),
    (UnnamedType, Namespace, "typedef struct { $type $member; } $new;"),
    (UnnamedType, Class, "union { int $fresh; $type $member; };"),
    (Registration, Namespace, "__attribute__((constructor)) static inline void $fresh(void) { __asm__(\"nop\"); }"),
    (Registration, Namespace, "__attribute__((used)) static const int $fresh = $n;"),
    (Registration, Namespace, "__asm__(\".globl $fresh\\n.set $fresh, $n\");"),
    (Ambient, Namespace, "#pragma pack(2)"),
    (Ambient, Namespace, "#pragma GCC visibility push(hidden)"),
    (Ambient, Namespace, "#pragma GCC diagnostic ignored \"-Wshadow\""),
    (Ambient, Namespace, "#pragma GCC diagnostic warning \"-Wconversion\""),
    (Ambient, Namespace, "#pragma GCC system_header"),
    (Ambient, Namespace, "#pragma GCC poison $name"),
    (Warning, Namespace, "static inline int $fresh(int $name) { return $n; }"),
    (Warning, Namespace, "static int $fresh(void) { return $n; }"),
    (Warning, Namespace, "static inline int $fresh(int a, unsigned b) { return a < b; }"),
    (Warning, Namespace, "static inline int $fresh(int a) {\n  if (a)\n    a++;\n    a++;\n  return a;\n}"),
    (Warning, Namespace, "/* nested /* comment */"),
    (Warning, Namespace, "#warning $name"),
    (Warning, Namespace, "#pragma message(\"$name\")"),
    (Warning, Body, "int $fresh;"),
    (Invalid, Namespace, "static inline int $fresh(void) { return $fresh_typo; }"),
    (Invalid, Namespace, "static inline int $fresh(void) { return $n }"),
    (Invalid, Namespace, "static inline int $fresh(struct $class *p) { return p->$fresh; }"),
    (Invalid, Namespace, "typedef char $fresh[-1];"),
    (Invalid, Namespace, "#error $name"),
    (Invalid, Namespace, "#include \"$fresh.h\""),
    (Invalid, Class, "struct $fresh $fresh_field;"),
    (Invalid, Body, "goto $fresh;"),
];

#[rustfmt::skip]
pub const C_ONLY: Snippets = &[
    (Function, Namespace, "inline int $new(int value) { return value * $n; }"),
    (Function, Namespace, "extern __typeof__($called) $called;"),
    (Attribute, Namespace, "extern __typeof__($called) $called __attribute__(($quality));"),
    (Constant, Namespace, "$type $new;"),
    (Invalid, Namespace, "_Static_assert(sizeof(struct $class) == $n, \"size\");"),
];

#[rustfmt::skip]
pub const CXX_ONLY: Snippets = &[
    (Function, Namespace, "inline int $new(const $class &) { return $n; }"),
    (Function, Namespace, "inline unsigned long $fresh() { return sizeof($template<$type>); }"),
    (Function, Namespace, "inline void $fresh($type value) { (void)$generic(value); }"),
    (Function, Namespace, "template <class T> T $new(T $name) { return $name; }"),
    (Overload, Namespace, "inline int $called($type) { return $n; }"),
    (Overload, Namespace, "int $called(const $class &);"),
    (Overload, Namespace, "template <class T> int $called(T &&) { return $n; }"),
    (Overload, Namespace, "void $called($type) = delete;"),
    (Overload, Class, "int $member($type) const { return $n; }"),
    (Overload, Class, "friend int $called(const $self &) { return $n; }"),
    (Overload, Class, "explicit $self($type *);"),
    (Type, Namespace, "using $new = $class;"),
    (Type, Namespace, "struct $fresh : $class { int $member() const { return $n; } };"),
    (Type, Namespace, "namespace $new { struct $name {}; }"),
    (Member, Class, "int $new() const { return $n; }"),
    (Member, Class, "int $member() const { return $n; }"),
    (Member, Class, "static int $called($type) { return $n; }"),
    (Member, Class, "template <class T> T $new(T value) const { return value; }"),
    (Member, Class, "using $member = $type;"),
    (Member, Class, "struct $new { $type $member; };"),
    (Member, Class, "~$self() {}"),
    (Member, Class, "$self(const $self &) = delete;"),
    (Member, Class, "friend struct $new;"),
    (Virtual, Class, "virtual int $new() const { return $n; }"),
    (Virtual, Class, "virtual int $member() const;"),
    (Virtual, Class, "virtual void $fresh() = 0;"),
    (Virtual, Class, "virtual ~$self() {}"),
    (Specialisation, Namespace, "template <> struct $template<$type> { static constexpr int $member = $n; };"),
    (Specialisation, Namespace, "template <> struct $template<$class> { static constexpr int $member = $n; };"),
    (Specialisation, Namespace, "template <class T> struct $template<T *> { using $member = T; };"),
    (Specialisation, Namespace, "template <> inline $type $generic<$type>($type) { return $n; }"),
    (Specialisation, Namespace, "template struct $template<$type>;"),
    (Specialisation, Namespace, "extern template struct $template<$type>;"),
    (Operator, Namespace, "inline int operator$op(const $class &, $type) { return $n; }"),
    (Operator, Namespace, "inline int operator$op(const $class &, const $class &) { return $n; }"),
    (Operator, Namespace, "template <class T> int operator$op(const T &, const T &) { return $n; }"),
    (Operator, Namespace, "inline int operator\"\"_$fresh(unsigned long long) { return $n; }"),
    (Operator, Class, "int operator$op($type) const { return $n; }"),
    (Operator, Class, "operator $type() const { return $n; }"),
    (Operator, Class, "int operator()() const { return $n; }"),
    (Operator, Class, "static void *operator new(decltype(sizeof 0));"),
    (Default, Namespace, "inline int $called($type = $n, int = 0) { return $n; }"),
    (Default, Class, "$type $new = $n;"),
    (Default, Class, "$self() = default;"),
    (Attribute, Class, "[[nodiscard]] int $new() const noexcept { return $n; }"),
    (Constant, Namespace, "constexpr $type $new = $n;"),
    (Constant, Namespace, "inline constexpr $type $new = $n;"),
    (Constant, Class, "static constexpr $type $member = $n;"),
    (UnnamedType, Namespace, "constexpr auto $fresh = [] { return $n; };"),
    (UnnamedType, Namespace, "inline int $fresh() { return [](int $name) { return $name; }($n); }"),
    (UnnamedType, Namespace, "namespace { struct $new { int $member; }; }"),
    (UnnamedType, Class, "enum { $new = $n };"),
    (Registration, Namespace, "inline void $fresh() { (void)&$registered; }"),
    (Registration, Class, "static const void *$fresh() { return &$registered; }"),
    (Registration, Namespace, "int $fresh_add(int);\ntemplate <class T> struct $fresh { static int id; };\n\
        template <class T> int $fresh<T>::id = $fresh_add(sizeof(T));\n\
        inline int $fresh_use() { return $fresh<$type>::id; }"),
    (Registration, Namespace, "template <class T> struct $fresh { [[gnu::used]] static inline int id = $n; };\n\
        inline int $fresh_use() { return $fresh<$type>::id; }"),
    (Registration, Namespace, "int $fresh_add();\ninline const int $fresh = $fresh_add();"),
    (Registration, Namespace, "static $class $fresh;"),
    (Ambient, Namespace, "namespace $fresh { inline int $called($type) { return $n; } }\nusing namespace $fresh;"),
    (Ambient, Namespace, "namespace $fresh { int $called($type); }\nusing $fresh::$called;"),
    (Ambient, Namespace, "inline namespace $fresh { int $called($type); }"),
    (Invalid, Namespace, "static_assert(sizeof($class) == $n, \"size\");"),
    (Invalid, Namespace, "inline $class $fresh() { return \"text\"; }"),
    (Invalid, Class, "int $fresh() const override;"),
];

pub const TYPES: &[&str] = &[
    "int", "long", "short", "unsigned", "char", "float", "double",
];
pub const OPERATORS: &[&str] = &["+", "-", "*", "==", "!=", "<", "<<", "&&", ","];
pub const FUNCTION_ATTRIBUTES: &[&str] = &[
    "cold",
    "hot",
    "used",
    "unused",
    "deprecated",
    "noinline",
    "always_inline",
    "pure",
    "nothrow",
    "warn_unused_result",
    "weak",
    "aligned(32)",
    "section(\".text.moved\")",
];
