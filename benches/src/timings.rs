//! Repeated measurements.

use crate::markdown::{Table, duration, ratio};

pub struct Timings {
    pub label: String,
    sorted_seconds: Vec<f64>,
}

impl Timings {
    pub fn new(label: impl Into<String>, mut seconds: Vec<f64>) -> Self {
        seconds.sort_by(f64::total_cmp);
        Self {
            label: label.into(),
            sorted_seconds: seconds,
        }
    }

    pub fn median(&self) -> f64 {
        self.quantile(0.5)
    }

    pub fn quantile(&self, fraction: f64) -> f64 {
        let position = fraction * (self.sorted_seconds.len() - 1) as f64;
        let [below, above] =
            [position.floor(), position.ceil()].map(|at| self.sorted_seconds[at as usize]);
        below + (above - below) * position.fract()
    }
}

pub fn median(values: Vec<f64>) -> f64 {
    Timings::new("", values).median()
}

/// Ratios are to the first row.
pub fn table(timings: &[Timings]) -> Table {
    let relative = format!("Time relative to {}", timings[0].label);
    let mut table = Table::new(&[
        "Cache",
        "Runs",
        "Median",
        "10th to 90th percentile",
        &relative,
    ]);
    for row in timings {
        table.row(&[
            &row.label,
            &row.sorted_seconds.len(),
            &duration(row.median()),
            &format!(
                "{} to {}",
                duration(row.quantile(0.1)),
                duration(row.quantile(0.9))
            ),
            &ratio(row.median() / timings[0].median()),
        ]);
    }
    table
}

#[cfg(test)]
mod tests {
    use super::median;

    #[test]
    fn median_of_one_odd_and_even_counts() {
        assert_eq!(median(vec![4.0]), 4.0);
        assert_eq!(median(vec![9.0, 1.0, 2.0]), 2.0);
        assert_eq!(median(vec![9.0, 1.0, 2.0, 4.0]), 3.0);
    }
}
