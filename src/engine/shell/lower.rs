//! Turns the parser's tree into [`Script`].
//!
//! The grammar serves editors, and nests some things differently from a shell: in `a && b 2>&1 | c` it pipes the whole
//! list, and it hangs what follows `<<END` under the here-document. So each statement is flattened into its commands
//! and operators, and grouped again. Whatever is not understood makes the whole script unknown.

use std::rc::Rc;

use tree_sitter::Node;

use super::commands::is_instant;
use super::syntax::{Command, Connector, Form, List, Part, Pipeline, Script, Simple, Statement, Token};
use super::token::{self, children};
use crate::engine::path::last_segment;

/// A script with commands nested more deeply is unknown.
pub const MAX_NESTING: usize = 32;

pub fn lower(text: &str, root: Node) -> Option<Script> {
    let mut lowering = Lowering { text, depth: 0, beyond_dash: false, opens_files: false };
    let body = lowering.list(&children(root))?;
    let substituted = substituted_commands(text, root);
    let substitutes_programs = !substituted.iter().all(|name| is_instant(last_segment(name)));
    let Lowering { beyond_dash, opens_files, .. } = lowering;
    Some(Script { body, beyond_dash, substitutes: !substituted.is_empty(), substitutes_programs, opens_files })
}

fn substituted_commands<'a>(text: &'a str, root: Node) -> Vec<&'a str> {
    let mut names = Vec::new();
    let mut pending = Vec::from_iter((text.contains("$(") || text.contains('`')).then_some((root, false)));
    let mut cursor = root.walk();
    while let Some((node, inside)) = pending.pop() {
        let kind = node.kind();
        names.extend(text.get(node.byte_range()).filter(|_| inside && kind == "command_name"));
        pending.extend(node.named_children(&mut cursor).map(|child| (child, inside || kind == "command_substitution")));
    }
    names
}

/// All but the likes of `>/dev/null`, `2>&1` and `<&-`.
fn opens_file(redirect: &str) -> bool {
    let operator_on = redirect.trim_start_matches(|first: char| first.is_ascii_digit() || first == '&');
    let target = operator_on.trim_start_matches(['<', '>']);
    match target.strip_prefix('&') {
        Some(descriptor) => !matches!(descriptor.trim().as_bytes(), [b'0'..=b'9' | b'-']),
        None => target.trim() != "/dev/null",
    }
}

struct Lowering<'a> {
    text: &'a str,
    depth: usize,
    beyond_dash: bool,
    opens_files: bool,
}

impl Lowering<'_> {
    /// The statements among `nodes`. Keywords and separators are passed over.
    fn list(&mut self, nodes: &[Node]) -> Option<List> {
        if self.depth == MAX_NESTING {
            return None;
        }
        self.depth += 1;
        let mut list = List::new();
        for node in nodes {
            if node.is_named() {
                list.push(self.statement(*node)?);
            } else if node.kind() == "&" {
                list.last_mut()?.in_background = true;
            }
        }
        self.depth -= 1;
        Some(list)
    }

    fn statement(&mut self, root: Node) -> Option<Statement> {
        let mut pipelines = vec![(Connector::And, Pipeline::default())];
        let mut pending = vec![root];
        while let Some(node) = pending.pop() {
            let (_, pipeline) = pipelines.last_mut()?;
            match node.kind() {
                "list" | "pipeline" | "negated_command" | "redirected_statement" => {
                    pending.extend(children(node).into_iter().rev());
                }
                "&&" => pipelines.push((Connector::And, Pipeline::default())),
                "||" => pipelines.push((Connector::Or, Pipeline::default())),
                "!" => pipeline.negated = true,
                "|" | "|&" => {}
                "file_redirect" | "herestring_redirect" | "heredoc_redirect" => {
                    if pipeline.commands.is_empty() {
                        pipeline.commands.push(Command { form: Form::Simple(Simple::default()), redirected: true });
                    }
                    let command = pipeline.commands.last_mut()?;
                    command.redirected = true;
                    let arguments = self.redirect(node, &mut pending)?;
                    match &mut command.form {
                        Form::Simple(simple) => simple.tokens.extend(arguments),
                        _ if arguments.is_empty() => {}
                        _ => return None,
                    }
                }
                _ => pipeline.commands.push(self.command(node)?),
            }
        }
        Some(Statement { pipelines, in_background: false, span: root.byte_range() })
    }

    /// Returns the command's arguments that stand after the redirect, and queues what else the grammar put under it.
    fn redirect<'t>(&mut self, node: Node<'t>, pending: &mut Vec<Node<'t>>) -> Option<Vec<Token>> {
        let parts = children(node);
        self.opens_files |= opens_file(self.source(node)?);
        if node.kind() == "heredoc_redirect" {
            let first = parts.iter().position(|part| part.kind() == "heredoc_start")?;
            // The grammar reads `<<END; next` and `<<END|next` as one delimiter.
            if self.source(parts[first])?.contains([';', '&', '|', '<', '>']) {
                return None;
            }
            // It also ends the text at a line that only starts with the delimiter, or has blanks before it.
            let end = parts.last()?;
            let (before, after) = (self.text.get(..end.start_byte())?, self.text.get(end.end_byte()..)?);
            let strips_tabs = parts.iter().any(|part| part.kind() == "<<-");
            let starts_line = if strips_tabs { before.trim_end_matches('\t') } else { before }.ends_with('\n');
            if !starts_line || !(after.is_empty() || after.starts_with('\n')) {
                return None;
            }
            let rest = &parts[first + 1..];
            let rest = &rest[..rest.iter().position(|part| matches!(part.kind(), "heredoc_body" | "heredoc_end"))?];
            let rest: Vec<Node> = rest.iter().copied().filter(|part| part.kind() != "\n").collect();
            let continues = |kind: &str| matches!(kind, "pipeline" | "&&" | "||") || kind.ends_with("_redirect");
            if rest.first().is_some_and(|part| continues(part.kind())) {
                pending.extend(rest.into_iter().rev());
                return Some(Vec::new());
            }
            return self.tokens(&rest);
        }
        self.beyond_dash |= node.kind() == "herestring_redirect";
        let operator = parts.iter().position(|part| !part.is_named())?;
        let has_target = !parts[operator].kind().ends_with('-');
        Some(self.tokens(&parts[operator + 1..])?.into_iter().skip(has_target.into()).collect())
    }

    fn command(&mut self, node: Node) -> Option<Command> {
        let parts = children(node);
        let form = match node.kind() {
            "command" | "declaration_command" | "unset_command" | "variable_assignments" => return self.simple(&parts),
            "variable_assignment" => return self.simple(&[node]),
            "test_command" => self.test(&parts),
            "compound_statement" if parts.first()?.kind() == "((" => opaque_test(),
            "compound_statement" => Form::Group(self.list(&parts)?),
            "subshell" => Form::Subshell(self.list(&parts)?),
            "if_statement" => self.conditional(&parts)?,
            "case_statement" => self.case(node, &parts)?,
            "while_statement" => {
                let (body, condition) = parts.split_last()?;
                Form::While { condition: self.list(condition)?, body: self.list(&children(*body))? }
            }
            "for_statement" | "c_style_for_statement" => self.for_loop(node)?,
            "function_definition" => {
                self.beyond_dash |= parts.first()?.kind() == "function";
                let name = self.source(node.child_by_field_name("name")?)?.to_owned();
                let mut body = self.command(node.child_by_field_name("body")?)?;
                let is_redirected = node.child_by_field_name("redirect").is_some();
                body.redirected |= is_redirected;
                self.opens_files |= is_redirected;
                Form::Function { name, body: Rc::new(body) }
            }
            _ => return None,
        };
        Some(Command { form, redirected: false })
    }

    fn simple(&mut self, parts: &[Node]) -> Option<Command> {
        if !token::on_one_line(self.text, parts) {
            return None;
        }
        let (mut assignments, mut words, mut redirected) = (Vec::new(), Vec::new(), false);
        for word in
            parts.chunk_by(|left, right| token::touch(self.text, left, right) && !right.kind().ends_with("_redirect"))
        {
            let part = word[0];
            match part.kind() {
                "variable_assignment" => assignments.push(self.assignment(word)?),
                kind if kind.ends_with("_redirect") && word.len() > 1 => return None,
                "file_redirect" | "herestring_redirect" => {
                    redirected = true;
                    if !self.redirect(part, &mut Vec::new())?.is_empty() {
                        return None;
                    }
                }
                "subshell" => return None,
                _ => words.extend(word),
            }
        }
        let tokens = self.tokens(&words)?;
        if tokens.first().is_some_and(|name| self.is_misread(name)) {
            return None;
        }
        Some(Command { form: Form::Simple(Simple { assignments, tokens }), redirected })
    }

    /// The grammar takes for the name of a program a keyword or an assignment that it did not expect, or the second
    /// half of a word that it has split.
    fn is_misread(&self, name: &Token) -> bool {
        const KEYWORDS: &str = "{ } ! if then else elif fi do done case esac while until for coproc";
        let before = self.text.as_bytes()[..name.start].last();
        let assigns = matches!(name.parts.first(), Some(Part::Text(start)) if start.contains('='));
        name.literal().is_some_and(|name| KEYWORDS.split(' ').any(|keyword| keyword == name))
            || assigns
            || before.is_some_and(|byte| !b" \t\n;&|()".contains(byte))
    }

    /// `nodes` are the assignment, and any pieces of its value that the grammar has split off.
    fn assignment(&mut self, nodes: &[Node]) -> Option<(String, Token)> {
        let mut parts = children(nodes[0]);
        parts.extend(&nodes[1..]);
        let [name, operator, value @ ..] = parts.as_slice() else { return None };
        let name = self.source(*name)?.split('[').next()?.to_owned();
        if value.first().is_some_and(|value| value.kind() == "array") {
            self.beyond_dash = true;
            return Some((name, Token { parts: vec![Part::Unknown], ..Token::default() }));
        }
        // After an empty value, the grammar can take the next word for it.
        if value.first().is_some_and(|value| value.start_byte() != operator.end_byte()) {
            return None;
        }
        let mut value = self.tokens(value)?.pop().unwrap_or_default();
        if operator.kind() == "+=" {
            value.parts.insert(0, Part::Parameter { name: name.clone(), fallback: None, quoted: true });
        }
        Some((name, value))
    }

    /// `[ ... ]` and `[[ ... ]]`, as the simple commands that they are to us.
    fn test(&mut self, parts: &[Node]) -> Form {
        let mut leaves = Vec::new();
        let mut pending: Vec<Node> = parts.iter().rev().copied().collect();
        while let Some(node) = pending.pop() {
            match node.kind() {
                "binary_expression" | "unary_expression" => pending.extend(children(node).into_iter().rev()),
                _ => leaves.push(node),
            }
        }
        let tokens = self.tokens(&leaves).filter(|tokens| tokens.first().is_some_and(|name| name.literal().is_some()));
        tokens.map_or_else(opaque_test, |tokens| Form::Simple(Simple { assignments: Vec::new(), tokens }))
    }

    fn conditional(&mut self, parts: &[Node]) -> Option<Form> {
        let is_clause = |part: &Node| matches!(part.kind(), "elif_clause" | "else_clause");
        let first = parts.iter().copied().take_while(|part| !is_clause(part)).collect();
        let clauses = std::iter::once(first).chain(parts.iter().copied().filter(is_clause).map(children));
        let arms = clauses.map(|clause: Vec<Node>| {
            let (condition, body) = clause.split_at(clause.iter().position(|part| part.kind() == "then").unwrap_or(0));
            Some((self.list(condition)?, self.list(body)?))
        });
        Some(Form::If(arms.collect::<Option<_>>()?))
    }

    fn case(&mut self, node: Node, parts: &[Node]) -> Option<Form> {
        let subject = self.tokens(&[node.child_by_field_name("value")?])?.pop()?;
        let (mut arms, mut falls_through) = (Vec::new(), false);
        for item in parts.iter().filter(|part| part.kind() == "case_item") {
            let item = children(*item);
            let (head, body) = item.split_at(item.iter().position(|part| part.kind() == ")")?);
            let patterns: Vec<Node> = head.iter().copied().filter(Node::is_named).collect();
            falls_through |= body.last().is_some_and(|part| part.kind().ends_with(";&"));
            arms.push((self.patterns(&patterns)?, self.list(body)?));
        }
        self.beyond_dash |= falls_through;
        Some(Form::Case { subject, arms, falls_through })
    }

    fn patterns(&mut self, nodes: &[Node]) -> Option<Vec<Token>> {
        let mut patterns = Vec::new();
        for node in nodes {
            match self.tokens(&[*node]) {
                Some(tokens) => patterns.extend(tokens),
                None => patterns.push(Token { parts: vec![Part::Unknown], ..Token::default() }),
            }
        }
        Some(patterns)
    }

    fn for_loop(&mut self, node: Node) -> Option<Form> {
        self.beyond_dash |= node.kind() == "c_style_for_statement";
        let variable = node.child_by_field_name("variable").and_then(|name| self.source(name)).unwrap_or_default();
        let variable = variable.to_owned();
        let values: Vec<Node> = node.children_by_field_name("value", &mut node.walk()).collect();
        let values = if values.is_empty() { None } else { Some(self.tokens(&values)?) };
        Some(Form::For { variable, values, body: self.list(&children(node.child_by_field_name("body")?))? })
    }

    fn tokens(&mut self, nodes: &[Node]) -> Option<Vec<Token>> {
        self.beyond_dash |= nodes.iter().any(|node| node.kind() == "process_substitution");
        token::tokens(self.text, nodes)
    }

    fn source(&self, node: Node) -> Option<&str> {
        self.text.get(node.byte_range())
    }
}

/// A test whose outcome we cannot tell.
fn opaque_test() -> Form {
    let tokens = [Part::Text("test".into()), Part::Unknown].map(|part| Token { parts: vec![part], ..Token::default() });
    Form::Simple(Simple { assignments: Vec::new(), tokens: tokens.into() })
}
