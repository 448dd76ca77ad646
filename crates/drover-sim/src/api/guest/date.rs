//! Dates in the names of archives and saved states. A simulated node keeps UTC.

/// `2026-12-25` and `17:35:02`.
pub(crate) fn day_and_time(unix_time: u64) -> (String, String) {
    let (mut days, seconds) = (unix_time / 86_400, unix_time % 86_400);
    let (mut year, mut month) = (1970_u64, 1);
    loop {
        let is_leap = year.is_multiple_of(4) && (!year.is_multiple_of(100) || year.is_multiple_of(400));
        let length = match month {
            2 => 28 + u64::from(is_leap),
            4 | 6 | 9 | 11 => 30,
            _ => 31,
        };
        if days < length {
            return (format!("{year}-{month:02}-{:02}", days + 1), duration(seconds));
        }
        days -= length;
        (year, month) = if month == 12 { (year + 1, 1) } else { (year, month + 1) };
    }
}

pub(crate) fn duration(seconds: u64) -> String {
    format!("{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60)
}

#[test]
fn dates_count_leap_days() {
    assert_eq!(day_and_time(951_868_799), ("2000-02-29".to_owned(), "23:59:59".to_owned()));
    assert_eq!(day_and_time(1_798_761_600), ("2027-01-01".to_owned(), "00:00:00".to_owned()));
}
