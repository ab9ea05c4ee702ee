//! What Clang's driver runs for CUDA: itself and `ptxas` for each device, `fatbinary`, and itself
//! for the host. For HIP, `lld` and a bundler take the places of those two tools.

use bstr::BString;

use crate::path::file_name;
use crate::tables::listed;
use crate::{Bypass, Call};

/// The devices that `commands` compile for. Their compiles lose `-S`, which would be refused.
pub(crate) fn take_architectures(
    call: &Call,
    commands: &mut [Vec<BString>],
) -> Result<Vec<BString>, Bypass> {
    let has = |command: &[BString], flag: &str| command.iter().any(|word| word == flag);
    let is_cuda = |command: &[BString]| {
        let mut pairs = command.windows(2);
        pairs.any(|pair| pair == ["-x", "cuda"] || pair == ["-x", "hip"])
    };
    let mut architectures = Vec::new();
    for command in commands
        .iter_mut()
        .filter(|it| has(it, "-fcuda-is-device") && is_cuda(it))
    {
        let pair = command.windows(2).find(|pair| pair[0] == "-target-cpu");
        architectures.push(pair.ok_or(Bypass::Offloading)?[1].clone());
        command.retain(|word| word != "-S");
    }
    let is_understood = match architectures.is_empty() {
        true => {
            let offloads = |word: &[u8]| listed(&["--offload*", "--cuda-gpu*"], word);
            !call
                .invocation
                .flags
                .iter()
                .any(|flag| offloads(&flag.word))
                && !commands.iter().any(|command| is_cuda(command))
        }
        // Features such as `gfx90a:xnack+` define macros that the architecture's name does not.
        false
            if commands
                .iter()
                .flatten()
                .any(|it| it.starts_with(b"-targets=") && it.contains(&b':')) =>
        {
            false
        }
        false => commands.iter().all(|command| {
            let tools = ["ptxas", "fatbinary", "lld", "clang-offload-bundler"];
            is_cuda(command) || listed(&tools, file_name(&command[0]))
        }),
    };
    is_understood
        .then_some(architectures)
        .ok_or(Bypass::Offloading)
}
