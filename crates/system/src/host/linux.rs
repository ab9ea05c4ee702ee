//! Facts about the machine and the user on Linux.

use std::fs;
use std::path::Path;

/// A number of the kernel's, by the name that `sysctl` gives it.
pub fn kernel_setting(name: &str) -> Option<usize> {
    let text = fs::read_to_string(Path::new("/proc/sys").join(name.replace('.', "/")));
    text.ok()?.trim().parse().ok()
}

/// Whether the machine runs on battery. The battery of a device, such as a mouse, does not count.
pub fn is_on_battery() -> bool {
    let supplies = fs::read_dir("/sys/class/power_supply")
        .into_iter()
        .flatten();
    supplies.flatten().any(|supply| {
        let says = |name, value| {
            fs::read_to_string(supply.path().join(name)).is_ok_and(|text| text.trim() == value)
        };
        says("type", "Battery") && says("status", "Discharging") && !says("scope", "Device")
    })
}

/// What `-march=native` depends on: the model and the features of the first processor.
pub fn processor_model() -> String {
    const FIELDS: [&str; 5] = ["model", "flags", "cache size", "CPU part", "Features"];
    let all = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let first = all.lines().take_while(|line| !line.is_empty());
    first
        .filter(|line| FIELDS.iter().any(|field| line.starts_with(field)))
        .collect()
}
