//! A script's syntax, with the precedence that shells give it and nothing expanded yet.

use std::ops::Range;
use std::rc::Rc;

#[derive(Debug, Default)]
pub struct Script {
    pub body: List,
    /// It uses syntax at which dash stops with an error.
    pub beyond_dash: bool,
    /// It has a `$(...)`, whose commands are not part of `body`.
    pub substitutes: bool,
    /// One of those commands may take a while.
    pub substitutes_programs: bool,
    /// It has a redirect that does more than discard or join output.
    pub opens_files: bool,
}

pub type List = Vec<Statement>;

/// Pipelines joined by `&&` and `||`.
#[derive(Debug)]
pub struct Statement {
    /// The first connector is always `And`.
    pub pipelines: Vec<(Connector, Pipeline)>,
    pub in_background: bool,
    pub span: Range<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Connector {
    And,
    Or,
}

#[derive(Debug, Default)]
pub struct Pipeline {
    pub negated: bool,
    pub commands: Vec<Command>,
}

#[derive(Debug)]
pub struct Command {
    pub form: Form,
    pub redirected: bool,
}

#[derive(Debug)]
pub enum Form {
    Simple(Simple),
    Group(List),
    Subshell(List),
    /// An `else` has an empty condition.
    If(Vec<(List, List)>),
    Case {
        subject: Token,
        arms: Vec<(Vec<Token>, List)>,
        falls_through: bool,
    },
    /// Or `until`.
    While {
        condition: List,
        body: List,
    },
    /// `values` is `None` for the forms that list none.
    For {
        variable: String,
        values: Option<Vec<Token>>,
        body: List,
    },
    Function {
        name: String,
        body: Rc<Command>,
    },
}

#[derive(Debug, Default)]
pub struct Simple {
    pub assignments: Vec<(String, Token)>,
    pub tokens: Vec<Token>,
}

/// A word of a script.
#[derive(Debug, Default)]
pub struct Token {
    pub parts: Vec<Part>,
    pub start: usize,
    /// It is one pair of quotes around text that the shell leaves as it is.
    pub verbatim: bool,
}

#[derive(Debug)]
pub enum Part {
    Text(String),
    Parameter {
        name: String,
        fallback: Option<Fallback>,
        quoted: bool,
    },
    Arithmetic(Vec<Part>),
    /// `$(seq 1 5)` or `{1..5}`: so many words.
    Count(u32),
    /// `$(jobs -p)`
    Jobs,
    /// Any other substitution, or a pattern.
    Unknown,
}

#[derive(Debug)]
pub struct Fallback {
    pub parts: Vec<Part>,
    pub also_if_empty: bool,
}

impl Token {
    /// Its text, if it has no expansions.
    pub fn literal(&self) -> Option<&str> {
        match self.parts.as_slice() {
            [Part::Text(text)] => Some(text),
            _ => None,
        }
    }
}

impl Statement {
    /// It starts with the command `name`, and the rest runs only if that succeeds.
    pub fn depends_on(&self, name: &str) -> bool {
        let [(_, first), rest @ ..] = self.pipelines.as_slice() else { return false };
        let [Command { form: Form::Simple(simple), .. }] = first.commands.as_slice() else { return false };
        let all_and = !rest.is_empty() && rest.iter().all(|(connector, _)| *connector == Connector::And);
        all_and && simple.tokens.first().and_then(Token::literal) == Some(name)
    }
}
