//! `recut config`: each setting, and where it came from.

use recut_settings::Settings;

use super::output::Output;

pub fn show(settings: &Settings, out: &mut Output) {
    if let Some(file) = &settings.file {
        let suffix = if file.exists() {
            ""
        } else {
            " (does not exist)"
        };
        out.line(format_args!("# Settings file: {}{suffix}", file.display()));
    }
    for shown in &settings.shown {
        let assignment = format!("{} = {:?}", shown.key, shown.value);
        out.line(format_args!("{assignment:<39} # {}", shown.origin));
    }
    for warning in &settings.warnings {
        out.line(format_args!("# {warning}"));
    }
}
