//! Making a thread that computes give way to those that answer connections.

/// A thread's name to the operating system's scheduler.
#[derive(Clone, Copy)]
pub struct Thread(#[cfg(target_os = "linux")] libc::pid_t);

#[cfg(target_os = "linux")]
#[expect(unsafe_code, reason = "no library of ours wraps `sched_setattr`")]
impl Thread {
    /// A fifth of the usual weight: enough to be passed, and not so little that other processes starve it.
    const NICE: i32 = 7;
    /// From Linux 6.12, a thread that wakes takes the core at once from one with a longer slice. Otherwise it may wait
    /// for the next tick, of up to 10 ms.
    const SLICE_NANOSECONDS: u64 = 20_000_000;

    pub fn current() -> Self {
        // SAFETY: it takes nothing, and cannot fail.
        thread_local!(static ID: libc::pid_t = unsafe { libc::gettid() });
        Self(ID.with(|id| *id))
    }

    /// For as long as it lives. If the system refuses, nothing changes.
    pub fn give_way(self) {
        let wish = libc::sched_attr {
            size: size_of::<libc::sched_attr>() as u32,
            sched_policy: libc::SCHED_OTHER as u32,
            sched_flags: 0,
            sched_nice: Self::NICE,
            sched_priority: 0,
            sched_runtime: Self::SLICE_NANOSECONDS,
            sched_deadline: 0,
            sched_period: 0,
        };
        // SAFETY: the kernel only reads `wish`, and no further than its `size`.
        unsafe { libc::syscall(libc::SYS_sched_setattr, self.0, &raw const wish, 0) };
    }
}

#[cfg(not(target_os = "linux"))]
impl Thread {
    pub fn current() -> Self {
        Self()
    }

    pub fn give_way(self) {}
}
