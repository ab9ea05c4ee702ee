//! Steps packed into lanes. Horizontal places are percentages, and vertical ones pixels.

use std::time::{Duration, SystemTime};

use crate::commands::wording;

/// Lanes get thinner, down to a limit, to keep the picture within this height.
const USUAL_HEIGHT: usize = 360;
/// A hit of a few milliseconds stays visible in a build of hours.
const NARROWEST_BAR: f64 = 0.12;
const MOST_TICKS: u128 = 8;

pub struct Step {
    pub began: SystemTime,
    pub duration: Duration,
    /// The style class.
    pub kind: &'static str,
    pub label: String,
    pub tooltip: String,
}

pub struct Bar {
    pub step: Step,
    pub left: f64,
    pub width: f64,
    pub top: usize,
}

pub struct Timeline {
    pub length: Duration,
    pub lanes: usize,
    pub height: usize,
    pub bar_height: usize,
    pub bars: Vec<Bar>,
    /// Places with their labels.
    pub ticks: Vec<(f64, String)>,
}

impl Timeline {
    pub fn has_room_for_label(&self, bar: &Bar) -> bool {
        self.bar_height >= 16 && bar.width >= 6.0
    }

    pub fn pack(mut steps: Vec<Step>) -> Self {
        steps.sort_by_key(|step| step.began);
        let origin = steps
            .first()
            .map_or(SystemTime::UNIX_EPOCH, |step| step.began);
        let start = |step: &Step| step.began.duration_since(origin).unwrap_or_default();
        let end = |step: &Step| start(step) + step.duration;
        let length = steps.iter().map(end).max().unwrap_or_default();
        let percent = |time: Duration| 100.0 * time.as_secs_f64() / length.as_secs_f64().max(1e-6);

        let mut lane_ends = Vec::new();
        let mut place = |step: &Step| {
            let free = lane_ends.iter().position(|&end| end <= start(step));
            let lane = free.unwrap_or(lane_ends.len());
            lane_ends.resize(lane_ends.len().max(lane + 1), Duration::ZERO);
            lane_ends[lane] = end(step);
            lane
        };
        let placed: Vec<_> = steps.into_iter().map(|step| (place(&step), step)).collect();
        let lanes = lane_ends.len();
        let pitch = (USUAL_HEIGHT / lanes.max(1)).clamp(3, 24);
        let bar = |(lane, step): (usize, Step)| Bar {
            left: percent(start(&step)).min(100.0 - NARROWEST_BAR),
            width: percent(step.duration).max(NARROWEST_BAR),
            top: lane * pitch,
            step,
        };
        Self {
            length,
            lanes,
            height: lanes * pitch,
            bar_height: pitch - pitch.div_ceil(8),
            bars: placed.into_iter().map(bar).collect(),
            ticks: ticks(length)
                .map(|at| (percent(at), wording::time(at)))
                .collect(),
        }
    }
}

/// Round times, the last of which leaves room for its label.
fn ticks(length: Duration) -> impl Iterator<Item = Duration> {
    let millis = [1, 2, 5, 10, 20, 50, 100, 200, 500].map(Duration::from_millis);
    let seconds = [1, 2, 5, 10, 30, 60, 120, 300, 600, 1800].map(Duration::from_secs);
    let hours = (0..32).map(|power| Duration::from_secs(3600 << power));
    let mut intervals = millis.into_iter().chain(seconds).chain(hours);
    let interval = intervals.find(|it| it.as_millis() * MOST_TICKS >= length.as_millis());
    let all = (0..).map(move |count| interval.unwrap_or(length) * count);
    all.take_while(move |&at| at < length - length / 12)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_step_takes_the_first_lane_that_is_free() {
        let step = |(began, duration)| Step {
            began: SystemTime::UNIX_EPOCH + Duration::from_secs(began),
            duration: Duration::from_secs(duration),
            kind: "compiled",
            label: String::new(),
            tooltip: String::new(),
        };
        let timeline = Timeline::pack([(14, 6), (10, 4), (11, 5), (16, 1)].map(step).into());
        let places: Vec<_> = timeline
            .bars
            .iter()
            .map(|bar| (bar.left, bar.width, bar.top))
            .collect();
        assert_eq!(
            places,
            [
                (0.0, 40.0, 0),
                (10.0, 50.0, 24),
                (40.0, 60.0, 0),
                (60.0, 10.0, 24)
            ]
        );
        assert_eq!(timeline.ticks[1], (20.0, "2.0 s".to_owned()));
    }
}
