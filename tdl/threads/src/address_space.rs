//! How many more threads fit under `ulimit -v` and `ulimit -d`.
//!
//! A thread reserves far more address space than it uses. Spawning threads until one fails would leave none for the heap,
//! and a failed allocation aborts the process. So helpers may only bring the process up to half of its limit.

use std::fs;

/// The address space that glibc's `malloc` reserves for the arena of each thread.
const ARENA_BYTES: usize = 64 << 20;

/// The rows of `/proc/self/limits` that count thread stacks, each with the row of `/proc/self/status` that it bounds.
const LIMIT_ROWS: [(&str, &str); 2] = [("Max address space", "VmSize:"), ("Max data size", "VmData:")];

/// `usize::MAX` if there is no limit, or if the system does not report one.
pub(crate) fn count_fitting_threads(stack_bytes: usize) -> usize {
    let read_file = |path| fs::read_to_string(path).unwrap_or_default();
    count_from_reports(&read_file("/proc/self/limits"), || read_file("/proc/self/status"), stack_bytes)
}

fn count_from_reports(limits: &str, read_status: impl Fn() -> String, stack_bytes: usize) -> usize {
    let counts = LIMIT_ROWS.into_iter().filter_map(|(limit_row, usage_row)| {
        let limit_bytes = find_number(limits, limit_row)?;
        let used_bytes = find_number(&read_status(), usage_row).unwrap_or(0).saturating_mul(1024);
        Some((limit_bytes / 2).saturating_sub(used_bytes) / stack_bytes.saturating_add(ARENA_BYTES))
    });
    counts.min().unwrap_or(usize::MAX)
}

/// The first column after `row_name`; `None` if that is `unlimited`.
fn find_number(report: &str, row_name: &str) -> Option<usize> {
    report.lines().find_map(|line| line.strip_prefix(row_name))?.split_whitespace().next()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn count_threads(address_space: &str, data_size: &str, used_mebibytes: usize) -> usize {
        let limits = format!(
            "Limit                     Soft Limit           Hard Limit           Units\n\
             Max data size             {data_size}          unlimited            bytes\n\
             Max address space         {address_space}      unlimited            bytes\n"
        );
        let status = || format!("VmPeak:\t 9999999 kB\nVmSize:\t {} kB\nVmData:\t 0 kB\n", used_mebibytes * 1024);
        count_from_reports(&limits, status, 36 << 20)
    }

    #[test]
    fn threads_take_at_most_half_of_the_lower_limit() {
        let thousand_mebibytes = &(1000_usize << 20).to_string();
        assert_eq!(count_threads("unlimited", "unlimited", 100), usize::MAX);
        assert_eq!(count_threads(thousand_mebibytes, "unlimited", 100), 4);
        assert_eq!(count_threads(thousand_mebibytes, "unlimited", 600), 0);
        assert_eq!(count_threads("unlimited", thousand_mebibytes, 600), 5);
        assert_eq!(count_threads(thousand_mebibytes, thousand_mebibytes, 300), 2);
    }
}
