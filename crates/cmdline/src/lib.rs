//! What GCC, Clang, clang-cl and nvcc command lines mean.
//!
//! Everything here is a pure function of its arguments: this crate opens no file, starts no
//! process and reads no environment. Arguments and paths are bytes, not text.

mod base_dir;
mod blame;
mod bypass;
mod call;
mod clang_cuda;
mod commands;
mod copy_commands;
pub mod depfile;
mod depfile_args;
mod depfile_request;
mod dialect;
mod digests;
mod environment;
mod family;
mod features;
mod file_maps;
mod flag;
mod forwarded;
mod gnu;
mod invocation;
mod key_writer;
mod keys;
mod language;
mod link;
mod listing;
mod module_mapper;
mod msvc;
mod nvcc;
mod path;
mod portable;
mod prefix_maps;
mod preprocess;
mod probe;
mod response;
mod secrets;
mod side_files;
mod slice_traits;
mod tables;
mod throwaway;

pub use base_dir::relative_path;
pub use blame::{refused_flag, source_operands};
pub use bypass::Bypass;
pub use call::{Call, Terminal};
pub use copy_commands::{CopyCommands, Purpose};
pub use depfile_request::DepfileRequest;
pub use dialect::expand_files;
pub use digests::{Digests, without_root};
pub use environment::{
    BASE_DIRS, EXTRA_FILES, Environment, HASH_DIR_OFF, NAMESPACE, PROBE_HIDDEN_VARIABLES,
};
pub use family::Family;
pub use flag::{Flag, Role};
pub use invocation::{Invocation, NOWHERE};
pub use language::Language;
pub use link::{
    Jobserver, LinkCall, LinkCommand, LinkKind, LinkProgram, LinkVariables, check_linker_options,
};
pub use module_mapper::MappedModule;
pub use msvc::POSIX_QUOTING;
pub use portable::Portable;
pub use preprocess::{DATE_MARKER, PreprocessPlan, SearchPath, TIME_MARKER};
pub use probe::Probe;
pub use response::{LARGEST_RESPONSE_FILES, expand_response_files, render_response_file};
pub use side_files::{Precompiled, SideFiles};
pub use slice_traits::{PrefixMap, SliceTraits};
pub use throwaway::is_throwaway;

#[cfg(test)]
fn words(line: &str) -> Vec<bstr::BString> {
    line.split_whitespace().map(Into::into).collect()
}
