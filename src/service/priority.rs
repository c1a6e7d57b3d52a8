//! Lowers the priority of a worker thread, so that the threads that answer connections run first.

/// A thread's id to the operating system. Only Linux gives each thread its own priority.
#[derive(Clone, Copy)]
pub struct Thread(#[cfg(target_os = "linux")] rustix::thread::Pid);

#[cfg(target_os = "linux")]
impl Thread {
    /// A fifth of the usual weight: enough to let connections pass, and not so little that other processes starve it.
    const NICE: i32 = 7;

    pub fn current() -> Self {
        thread_local!(static ID: rustix::thread::Pid = rustix::thread::gettid());
        Self(ID.with(|id| *id))
    }

    /// The change lasts as long as the thread. If the system refuses it, the thread keeps its priority.
    pub fn lower_priority(self) {
        rustix::process::setpriority_process(Some(self.0), Self::NICE).ok();
    }
}

#[cfg(not(target_os = "linux"))]
impl Thread {
    pub fn current() -> Self {
        Self()
    }

    pub fn lower_priority(self) {}
}
