//! One argument or result.

use crate::value::Value;

#[derive(Clone)]
pub(crate) enum Type {
    Text,
    Integer,
    Number,
    Switch,
    List(Box<Type>),
    Set(Box<Type>),
    Map(Box<Type>),
    Object(Vec<Attribute>),
}

impl Type {
    pub(crate) fn list(self) -> Self {
        Self::List(self.into())
    }

    pub(crate) fn set(self) -> Self {
        Self::Set(self.into())
    }

    /// Proxmox, and Terraform for a fraction, may give a number as text.
    pub(crate) fn conformed(&self, value: &Value) -> Value {
        match (self, value) {
            (_, Value::Null | Value::Unknown) => value.clone(),
            (Self::Text, _) => value.spelled().into(),
            (Self::Integer | Self::Number, _) => value.spelled().trim().parse::<f64>().ok().into(),
            (Self::Switch, _) => (drover_plan::internal::boolean(&value.spelled()) == Some(true)).into(),
            (Self::List(item) | Self::Set(item), _) => value.items().iter().map(|it| item.conformed(it)).collect(),
            (Self::Map(item), _) => {
                Value::Map(value.fields().map(|(name, it)| (name.clone(), item.conformed(it))).collect())
            }
            (Self::Object(fields), _) => Value::Map(
                fields.iter().map(|it| (it.name.to_owned(), it.kind.conformed(value.get(it.name)))).collect(),
            ),
        }
    }
}

/// How Proxmox holds a value.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Spelling {
    #[default]
    Plain,
    Joined(char),
    Base64,
    Keys,
    Environment,
    Notes,
}

/// The option, or `option.property`, that an attribute stands for. `{}` is its block's slot.
#[derive(Clone)]
pub(crate) struct Wire {
    pub(crate) target: &'static str,
    pub(crate) spelling: Spelling,
    /// What it reads as where Proxmox has nothing.
    pub(crate) absent: Value,
    /// Whether it is written even with that value, since Proxmox would take nothing for something else.
    pub(crate) is_always_written: bool,
}

#[derive(Clone)]
pub(crate) struct Attribute {
    pub(crate) name: &'static str,
    pub(crate) kind: Type,
    pub(crate) is_required: bool,
    pub(crate) is_optional: bool,
    pub(crate) is_computed: bool,
    pub(crate) is_sensitive: bool,
    /// Whether Terraform is told the flags of an object's fields, and not only their types.
    pub(crate) is_nested: bool,
    pub(crate) deprecation: Option<&'static str>,
    pub(crate) default: Value,
    /// With spaces between them. An empty text passes where it is the default.
    pub(crate) choices: &'static str,
    pub(crate) range: (f64, f64),
    /// Another argument, which must be set beside it.
    pub(crate) needs: Option<&'static str>,
    pub(crate) replaces: bool,
    /// Leaving it out keeps what is there.
    pub(crate) is_sticky: bool,
    /// Whether it means anything, given the rest of its block.
    pub(crate) counts: fn(&Value) -> bool,
    pub(crate) wire: Option<Wire>,
    same: fn(&Value, &Value) -> bool,
}

pub(crate) fn of(name: &'static str, kind: Type) -> Attribute {
    Attribute {
        name,
        kind,
        is_required: false,
        is_optional: true,
        is_computed: false,
        is_sensitive: false,
        is_nested: false,
        deprecation: None,
        default: Value::Null,
        choices: "",
        range: (f64::MIN, f64::MAX),
        needs: None,
        replaces: false,
        is_sticky: false,
        counts: |_| true,
        wire: None,
        same: |_, _| false,
    }
}

pub(crate) fn text(name: &'static str) -> Attribute {
    of(name, Type::Text)
}

pub(crate) fn integer(name: &'static str) -> Attribute {
    of(name, Type::Integer)
}

pub(crate) fn number(name: &'static str) -> Attribute {
    of(name, Type::Number)
}

pub(crate) fn switch(name: &'static str) -> Attribute {
    of(name, Type::Switch)
}

pub(crate) fn list(name: &'static str) -> Attribute {
    of(name, Type::Text.list())
}

pub(crate) fn map(name: &'static str) -> Attribute {
    of(name, Type::Map(Type::Text.into()))
}

impl Attribute {
    pub(crate) fn required(self) -> Self {
        Self { is_required: true, is_optional: false, ..self }
    }

    pub(crate) fn computed(self) -> Self {
        Self { is_computed: true, ..self }
    }

    pub(crate) fn result(self) -> Self {
        Self { is_computed: true, is_optional: false, ..self }
    }

    pub(crate) fn sensitive(self) -> Self {
        Self { is_sensitive: true, ..self }
    }

    pub(crate) fn nested(self) -> Self {
        Self { is_nested: true, ..self }
    }

    pub(crate) fn deprecated(self, advice: &'static str) -> Self {
        Self { deprecation: Some(advice), ..self }
    }

    pub(crate) fn or(self, default: impl Into<Value>) -> Self {
        Self { default: default.into(), ..self }
    }

    pub(crate) fn among(self, choices: &'static str) -> Self {
        Self { choices, ..self }
    }

    pub(crate) fn from(self, least: i32) -> Self {
        Self { range: (least.into(), f64::MAX), ..self }
    }

    pub(crate) fn within(self, least: i32, most: i32) -> Self {
        Self { range: (least.into(), most.into()), ..self }
    }

    pub(crate) fn needing(self, other: &'static str) -> Self {
        Self { needs: Some(other), ..self }
    }

    pub(crate) fn replacing(self) -> Self {
        Self { replaces: true, ..self }
    }

    pub(crate) fn sticky(self) -> Self {
        Self { is_sticky: true, ..self }
    }

    pub(crate) fn only_if(self, counts: fn(&Value) -> bool) -> Self {
        Self { counts, ..self }
    }

    /// `same` says whether a stored value means a wanted one that is spelled otherwise.
    pub(crate) fn compared(self, same: fn(&Value, &Value) -> bool) -> Self {
        Self { same, ..self }
    }

    /// Where Proxmox has nothing, it reads as its default, which must be set before this.
    pub(crate) fn to(self, target: &'static str) -> Self {
        let zero = match self.kind {
            Type::Map(_) => Value::object([]),
            Type::Integer | Type::Number => 0.into(),
            _ => self.kind.conformed(&"".into()),
        };
        let absent = if self.default.is_null() { zero } else { self.default.clone() };
        Self { wire: Some(Wire { target, spelling: Spelling::Plain, absent, is_always_written: false }), ..self }
    }

    pub(crate) fn spelled(self, spelling: Spelling) -> Self {
        Self { wire: self.wire.map(|wire| Wire { spelling, ..wire }), ..self }
    }

    pub(crate) fn absent(self, value: impl Into<Value>) -> Self {
        Self { wire: self.wire.map(|wire| Wire { absent: value.into(), ..wire }), ..self }
    }

    pub(crate) fn always(self) -> Self {
        Self { wire: self.wire.map(|wire| Wire { is_always_written: true, ..wire }), ..self }
    }

    pub(crate) fn satisfies(&self, stored: &Value, wanted: &Value) -> bool {
        let are_known = !stored.is_unknown() && !wanted.is_unknown();
        are_known && (stored == wanted || stored.is_zero() && wanted.is_zero() || (self.same)(stored, wanted))
    }
}
