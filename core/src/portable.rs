//! User code is `Send` and `Sync` on native targets only. This is the one place that says so.

pub use target::*;

#[cfg(not(target_family = "wasm"))]
mod target {
    pub use {Send as MaybeSend, Sync as MaybeSync};

    /// Any value that may cross threads, where there are threads.
    pub type AnyValue = dyn std::any::Any + Send + Sync;
    /// A future of any type.
    pub type BoxFuture<'a, T> = std::pin::Pin<Box<dyn Future<Output = T> + Send + 'a>>;
}

#[cfg(target_family = "wasm")]
mod target {
    /// `Send`, where there are threads.
    pub trait MaybeSend {}
    impl<T: ?Sized> MaybeSend for T {}

    /// `Sync`, where there are threads.
    pub trait MaybeSync {}
    impl<T: ?Sized> MaybeSync for T {}

    /// Any value that may cross threads, where there are threads.
    pub type AnyValue = dyn std::any::Any;
    /// A future of any type.
    pub type BoxFuture<'a, T> = std::pin::Pin<Box<dyn Future<Output = T> + 'a>>;
}

/// Locks a mutex whose data stays sound if a holder panics.
pub fn lock<T: ?Sized>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
