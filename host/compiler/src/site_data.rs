//! What the steps of a compile keep in a site, for the next minion.

use std::any::{Any, TypeId};
use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;

/// One value of each type, so that a site need not know the steps that use it.
#[derive(Default)]
pub struct SiteData(Mutex<HashMap<TypeId, Arc<dyn Any + Send + Sync>>>);

impl SiteData {
    pub fn get<T: Any + Default + Send + Sync>(&self) -> Arc<T> {
        let mut all = self.0.lock();
        let value = all.entry(TypeId::of::<T>()).or_insert_with(|| Arc::new(T::default()));
        value.clone().downcast().expect("each value is under its own type")
    }
}
