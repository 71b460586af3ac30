//! Python's rule for matching a call's arguments to a function's parameters.

/// One parameter that can be given by position or by name.
pub struct Parameter<'a> {
    pub name: &'a str,
    pub is_required: bool,
}

/// Why a call does not fit. Each variant has the parameter's name.
pub enum BindError<'a> {
    Missing(&'a str),
    GivenTwice(&'a str),
}

/// Moves the arguments for `parameters` out of `positional` and `keywords`, and gives each to `put`
/// with its parameter's index. What stays behind is for `*args` and `**kwargs`, or is an error.
pub fn take<'a, K: AsRef<str>, V>(
    parameters: impl ExactSizeIterator<Item = Parameter<'a>>,
    positional: &mut Vec<V>,
    keywords: &mut Vec<(K, V)>,
    mut put: impl FnMut(usize, V),
) -> Result<(), BindError<'a>> {
    let given = positional.len().min(parameters.len());
    positional.drain(..given).enumerate().for_each(|(index, value)| put(index, value));
    for (index, Parameter { name, is_required }) in parameters.enumerate() {
        match keywords.iter().position(|(key, _)| key.as_ref() == name) {
            Some(_) if index < given => return Err(BindError::GivenTwice(name)),
            Some(found) => put(index, keywords.remove(found).1),
            None if index >= given && is_required => return Err(BindError::Missing(name)),
            None => {}
        }
    }
    Ok(())
}
