use tilery_compare::{Statistic, Tolerance};

use crate::{compare, noise};

/// The words that follow `heading`, on each line up to the next blank one.
fn section<'a>(report: &'a str, heading: &str) -> Vec<Vec<&'a str>> {
    let (_, rest) =
        report.split_once(heading).unwrap_or_else(|| panic!("no {heading} in {report}"));
    let lines = rest.lines().skip(1).take_while(|line| !line.is_empty());
    lines.map(|line| line.split_whitespace().collect()).collect()
}

#[test]
fn both_histograms_share_one_range() {
    let report = compare([0, 10], [90, 100], Tolerance::EXACT).to_string();
    for side in ["Histogram of actual", "Histogram of reference"] {
        let bins = section(&report, side);
        assert_eq!((bins.len(), bins[0][0], bins[9][2]), (10, "0", "100"));
    }
}

#[test]
fn the_report_has_both_sides_and_both_errors() {
    let report = compare([3u8, 8], [5i64, 8], Tolerance::EXACT).with_names("a", "b").to_string();
    assert!(report.starts_with("FAILED: 1 of 2 elements beyond both atol=0 and rtol=0\n"));
    assert_eq!(section(&report, "Worst elements")[1..], [["[0]", "3", "5", "2", "0.4"]]);
    let table = section(&report, "Statistics");
    assert_eq!(table[0].join(" "), "a: u8[2] b: i64[2] abs error rel error");
    assert_eq!(table[1], ["mean", "5.5", "6.5", "1", "0.2"]);
    assert_eq!(section(&report, "Values of b"), [["[0]", "5", "8"]]);
}

#[test]
fn the_printed_tolerances_pass_and_are_nearly_the_least() {
    for x in noise(200) {
        let run = |atol, rtol| {
            compare(3.0 + x * 10f64.powf(12.0 * x - 9.0), 3.0, Tolerance::new(atol, rtol))
        };
        let report = run(0.0, 0.0).to_string();
        let printed = |name| {
            let (_, rest) = report.lines().nth(1).unwrap().split_once(name).unwrap();
            rest.split(' ').next().unwrap().parse::<f64>().unwrap()
        };
        let (atol, rtol) = (printed("atol="), printed("rtol="));
        assert!(run(atol, 0.0).passed() && run(0.0, rtol).passed(), "{report}");
        assert!(!run(atol * 0.98, rtol * 0.98).passed(), "{report}");
    }
}

#[test]
fn names_cannot_steer_a_terminal() {
    let report = compare(1, 2, Tolerance::EXACT).with_names("\x1b[2J", "b").to_string();
    assert!(report.contains("\\u{1b}[2J") && !report.contains('\x1b'));
}

#[test]
fn whole_numbers_keep_their_digits() {
    let report = compare(5i32, i32::MIN, Tolerance::EXACT).to_string();
    assert_eq!(section(&report, "Statistics")[1][1..4], ["5", "-2147483648", "2147483653"]);
}

#[test]
fn under_a_statistic_only_unmatched_values_are_blamed() {
    let within = Tolerance::default().with_statistic(Statistic::Median);
    let verdict = compare([f64::NAN, 9.0, 1.0, 1.0], [1.0; 4], within).verdict();
    assert_eq!(verdict, "FAILED: of 4 elements, some have no match (1 with NaN)");
}
