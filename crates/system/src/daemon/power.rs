use std::fs;

/// Whether the machine runs on a battery of its own, rather than a mouse on one.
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
