//! Messages as values. A record is the list of its fields, and a variant has its name before them.

use std::time::Duration;

use hostctl_executor::{Call, Fault, FaultKind, Lowstate, Request, Requisite, Settings, Step};
use hostctl_value::{Map, Value};

use crate::{Applied, Message, Order};

pub trait Wire: Sized {
    fn pack(self) -> Value;

    fn unpack(value: Value) -> Option<Self>;
}

macro_rules! plain {
    ($($kind:ty: $pattern:pat => $unpacked:expr),*) => {$(
        impl Wire for $kind {
            fn pack(self) -> Value {
                self.into()
            }

            #[allow(irrefutable_let_patterns, reason = "any value is a Value")]
            fn unpack(value: Value) -> Option<Self> {
                if let $pattern = value { $unpacked } else { None }
            }
        }
    )*};
}

plain! {
    Value: value => Some(value),
    Map: Value::Map(map) => Some(map),
    String: Value::Str(text) => Some(text),
    bool: Value::Bool(flag) => Some(flag),
    i64: Value::Int(number) => Some(number),
    usize: Value::Int(number) => number.try_into().ok()
}

impl Wire for Duration {
    fn pack(self) -> Value {
        self.as_secs_f64().into()
    }

    fn unpack(value: Value) -> Option<Self> {
        Duration::try_from_secs_f64(value.as_float()?).ok()
    }
}

impl<T: Wire> Wire for Vec<T> {
    fn pack(self) -> Value {
        self.into_iter().map(T::pack).collect()
    }

    fn unpack(value: Value) -> Option<Self> {
        let Value::List(items) = value else { return None };
        items.into_iter().map(T::unpack).collect()
    }
}

impl<T: Wire> Wire for Option<T> {
    fn pack(self) -> Value {
        Vec::from_iter(self).pack()
    }

    fn unpack(value: Value) -> Option<Self> {
        Vec::unpack(value).map(|mut items| items.pop())
    }
}

impl<A: Wire, B: Wire> Wire for (A, B) {
    fn pack(self) -> Value {
        Value::List(vec![self.0.pack(), self.1.pack()])
    }

    fn unpack(value: Value) -> Option<Self> {
        let [first, second] = Vec::unpack(value)?.try_into().ok()?;
        Some((A::unpack(first)?, B::unpack(second)?))
    }
}

impl Wire for Result<Value, String> {
    fn pack(self) -> Value {
        (self.is_ok(), self.unwrap_or_else(Value::from)).pack()
    }

    fn unpack(value: Value) -> Option<Self> {
        let (is_ok, value) = Wire::unpack(value)?;
        if is_ok { Some(Ok(value)) } else { String::unpack(value).map(Err) }
    }
}

macro_rules! record {
    ($name:ident { $($field:ident),* }) => {
        impl Wire for $name {
            fn pack(self) -> Value {
                Value::List(vec![$(self.$field.pack()),*])
            }

            fn unpack(value: Value) -> Option<Self> {
                let mut fields = Vec::<Value>::unpack(value)?.into_iter();
                Some($name { $($field: Wire::unpack(fields.next()?)?),* })
            }
        }
    };
}

macro_rules! variants {
    ($name:ident: $($variant:ident { $($field:ident),* }),*) => {
        impl Wire for $name {
            fn pack(self) -> Value {
                Value::List(match self {$(
                    $name::$variant { $($field),* } => {
                        vec![stringify!($variant).into() $(, $field.pack())*]
                    }
                )*})
            }

            fn unpack(value: Value) -> Option<Self> {
                let mut fields = Vec::<Value>::unpack(value)?.into_iter();
                Some(match fields.next()?.as_str()? {
                    $(stringify!($variant) => {
                        $name::$variant { $($field: Wire::unpack(fields.next()?)?),* }
                    })*
                    _ => return None,
                })
            }
        }
    };
}

record!(Call { function, positional, keywords });
record!(Fault { chunk, what, help, kind });
record!(Lowstate { chunks, steps, listeners });
record!(Settings { test, queue, is_orchestration, opts });
record!(Step { chunk, is_trial, waits_for });

variants!(Applied: Ran { states, not_started }, Refused { faults });

variants!(FaultKind: Function {}, Argument { name }, Value {}, Other {});

variants!(Message: Ask { chunk, request }, Starting { step }, Warn { fault }, Done { result });

variants!(Order:
    Grains { id, opts, slow },
    Probe { call, time, size },
    Apply { lowstate, settings },
    Call { call, settings },
    Answer { answer },
    Interrupt {}
);

variants!(Request:
    Contents { accumulated },
    File { url },
    Listing { url, keep_links },
    Template { url, text, name, accumulated },
    Pillar { path },
    Grain { path },
    SetGrain { name, value },
    Reload { grains, pillar },
    HasFunction { name },
    Call { call },
    Errand { is_preview }
);

variants!(Requisite:
    Require {}, RequireAny {}, Watch {}, WatchAny {}, Prereq {},
    OnFail {}, OnFailAny {}, OnFailAll {}, OnChanges {}, OnChangesAny {}
);
