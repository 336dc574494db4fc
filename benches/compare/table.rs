//! The one table, a row at a time, in Markdown.

pub enum Target {
    AtMost(f64),
    AtLeast(f64),
    None,
}

pub fn heading() {
    line(["What", "Figure", "Target", "Met", "From"]);
    line(["---"; 5]);
}

/// `from` gives the measurements behind the figure.
pub fn row(what: &str, figure: f64, unit: &str, target: Target, from: &str) {
    let (target, is_met) = match target {
        Target::AtMost(limit) => (format!("<= {limit}"), Some(figure <= limit)),
        Target::AtLeast(limit) => (format!(">= {limit}"), Some(figure >= limit)),
        Target::None => (String::new(), None),
    };
    let decimals = if figure >= 100.0 || figure.fract() == 0.0 {
        0
    } else if figure >= 10.0 {
        1
    } else {
        2
    };
    let verdict = is_met.map_or("", |is_met| if is_met { "yes" } else { "NO" });
    line([what, &format!("{figure:.decimals$} {unit}"), &target, verdict, from]);
}

fn line([what, figure, target, verdict, from]: [&str; 5]) {
    println!("| {what:<62} | {figure:<10} | {target:<7} | {verdict:<3} | {from} |");
}

pub fn percentile(samples: &[f64], share: f64) -> f64 {
    let mut sorted = samples.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[((sorted.len() - 1) as f64 * share).round() as usize]
}

pub fn median(samples: &[f64]) -> f64 {
    percentile(samples, 0.5)
}

/// Takes turns, so that a change in the machine's load falls on all alike. Gives each one's samples.
pub fn in_turns<T, const N: usize>(rounds: usize, mut sample: impl FnMut(usize) -> T) -> [Vec<T>; N] {
    let mut samples = [const { Vec::new() }; N];
    for round in 0..rounds {
        for turn in 0..N {
            let which = (round + turn) % N;
            samples[which].push(sample(which));
        }
    }
    samples
}

/// Each one's median, from taking turns.
pub fn interleaved<const N: usize>(rounds: usize, sample: impl FnMut(usize) -> f64) -> [f64; N] {
    in_turns(rounds, sample).map(|samples| median(&samples))
}

pub fn milliseconds(work: impl FnOnce()) -> f64 {
    let started = std::time::Instant::now();
    work();
    started.elapsed().as_secs_f64() * 1e3
}
