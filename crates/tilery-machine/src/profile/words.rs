//! Numbers as a sentence has them.

pub(super) fn percent(share: f64) -> String {
    format!("{:.0}%", share * 100.0)
}

pub(super) fn count(amount: u64, unit: &str) -> String {
    format!("{} {unit}{}", grouped(amount), if amount == 1 { "" } else { "s" })
}

pub(super) fn grouped(amount: u64) -> String {
    match amount {
        0..1000 => amount.to_string(),
        _ => format!("{},{:03}", grouped(amount / 1000), amount % 1000),
    }
}
