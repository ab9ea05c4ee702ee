//! What Clang's driver runs for CUDA: itself and `ptxas` for each device, `fatbinary`, and itself
//! for the host.

use bstr::BString;

use crate::tables::listed;
use crate::{Bypass, Call};

/// The devices that `commands` compile for. Their compiles lose `-S`, which would be refused.
pub(crate) fn take_architectures(
    call: &Call,
    commands: &mut [Vec<BString>],
) -> Result<Vec<BString>, Bypass> {
    let has = |command: &[BString], flag: &str| command.iter().any(|word| word == flag);
    let is_cuda = |command: &[BString]| command.windows(2).any(|pair| pair == ["-x", "cuda"]);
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
        false => commands.iter().all(|command| {
            is_cuda(command) || command[0].ends_with(b"ptxas") || command[0].ends_with(b"fatbinary")
        }),
    };
    is_understood
        .then_some(architectures)
        .ok_or(Bypass::Offloading)
}
