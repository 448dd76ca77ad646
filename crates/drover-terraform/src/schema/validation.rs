//! What is wrong with a configuration on any cluster. No message repeats a value.

use super::{Attribute, Block, Slot, Type};
use crate::problem::{Path, Problem};
use crate::value::Value;

impl Block {
    pub(crate) fn validate(&self, config: &Value) -> Vec<Problem> {
        self.faults(config, config, &Path::default())
    }

    fn faults(&self, whole: &Value, config: &Value, path: &Path) -> Vec<Problem> {
        let invalid =
            |name: &str, why: String, path| Problem::error(format!("Invalid value for `{name}`"), why).at(path);
        let mut problems = Vec::new();
        for attribute in
            self.attributes.iter().filter(|it| !matches!(config.get(it.name), Value::Null | Value::Unknown))
        {
            let (name, path) = (attribute.name, path.then(attribute.name));
            let lack = attribute
                .needs
                .filter(|other| whole.get(other).is_null())
                .map(|other| format!("It needs `{other}` beside it."));
            problems.extend(attribute.fault(config.get(name)).or(lack).map(|why| invalid(name, why, path.clone())));
            problems.extend(
                attribute
                    .deprecation
                    .map(|advice| Problem::warning(format!("`{name}` is deprecated"), advice).at(path)),
            );
        }
        for block in &self.blocks {
            let (entries, path) = (config.get(block.name).items(), path.then(block.name));
            if block.most > 0 && entries.len() > block.most {
                problems.push(invalid(block.name, format!("There can be {} at most.", block.most), path));
                continue;
            }
            for (position, entry) in entries.iter().enumerate() {
                problems.extend(block.faults(whole, entry, &path.then(position)));
                let Slot::Named(name, families) = block.slot else { continue };
                let Value::Text(slot) = entry.get(name) else { continue };
                let is_slot =
                    families.iter().any(|it| slot.strip_prefix(it).is_some_and(|it| it.parse::<u8>().is_ok()));
                let why = match entries.iter().take(position).any(|earlier| earlier.text(name) == slot) {
                    true => "An earlier block has this one.".to_owned(),
                    false if is_slot => continue,
                    false => format!("It must be {} with a number from 0.", families.join(" or ")),
                };
                problems.push(invalid(name, why, path.then(position).then(name)));
            }
        }
        problems
    }
}

impl Attribute {
    fn fault(&self, value: &Value) -> Option<String> {
        let (least, most) = self.range;
        Some(match value {
            Value::Number(number) if matches!(self.kind, Type::Integer) && number.fract() != 0.0 => {
                "It must be a whole number.".to_owned()
            }
            Value::Number(number) if *number < least => format!("It must be at least {least}."),
            Value::Number(number) if *number > most => format!("It must be at most {most}."),
            Value::Text(text)
                if !self.choices.is_empty()
                    && *value != self.default
                    && self.choices.split(' ').all(|it| it != text) =>
            {
                format!("It must be one of: {}.", self.choices.replace(' ', ", "))
            }
            _ => return None,
        })
    }
}
