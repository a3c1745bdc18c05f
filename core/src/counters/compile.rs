//! The expression language: compiles a metric in one pass into a [`Program`].

use super::lexer::{Lexer, Token};
use super::program::{Program, Value};
use super::step::{Indices, Operator, Reduction};
use super::{Accumulate, Catalogue, Counter, CounterError, Dimension, Problem, Source};

const MAX_DEPTH: u32 = 128;
const TOO_DEEP: Problem = Problem::Limit("brackets and metrics are nested more than 128 deep");
const MAX_TEXT_BYTES: usize = 1 << 16;
const TOO_LONG: Problem = Problem::Limit("a metric and those that it uses have more than 65536 bytes of expressions");

/// Resolves the counters that are inputs of a program, and not computed by it.
pub(super) trait InputResolver {
    /// Identifies an input of the program.
    type Key: Copy + PartialEq;

    /// Resolves a counter without `[n]`. After `None`, a derived metric is compiled, and any other counter is an error.
    fn resolve_counter(
        &self,
        counter: Counter<'_>,
        program: &mut Program<'_, Self::Key>,
    ) -> Result<Option<Value>, Problem>;

    /// Resolves a counter with `[n]`, if that instance is an input by itself.
    fn resolve_instance(
        &self,
        _counter: Counter<'_>,
        _program: &mut Program<'_, Self::Key>,
    ) -> Result<Option<Value>, Problem> {
        Ok(None)
    }
}

/// Adds the inputs and steps of `counter` to `program`. On failure, `program` is unchanged.
pub(super) fn compile_metric<L: InputResolver>(
    catalogue: &Catalogue,
    resolver: &L,
    program: &mut Program<'_, L::Key>,
    counter: Counter<'_>,
) -> Result<Value, CounterError> {
    let checkpoint = program.create_checkpoint();
    let mut compiler = Compiler { catalogue, resolver, program, depth: 0, remaining_text_bytes: MAX_TEXT_BYTES };
    let CompileError { problem, location } = match compiler.compile_counter(counter, None) {
        Ok(value) => return Ok(value),
        Err(error) => error,
    };
    program.roll_back(checkpoint);
    let mut error = CounterError::new(catalogue.arch(), counter, problem);
    if let Some((metric, token)) = location {
        error = catalogue.set_error_subject(error, token.text).with_location(metric, token.offset as u32 + 1);
    }
    Err(error)
}

/// An error during compilation. It is much smaller than a [`CounterError`], because every recursive call returns one.
struct CompileError<'a> {
    problem: Problem,
    /// A metric, and the token of its expression.
    location: Option<(&'a str, Token<'a>)>,
}

impl From<Problem> for CompileError<'_> {
    fn from(problem: Problem) -> Self {
        Self { problem, location: None }
    }
}

/// A metric being compiled, linked to the metric that refers to it.
struct Scope<'a, 'p> {
    metric: &'a str,
    parent: Option<&'p Scope<'a, 'p>>,
}

impl<'a> Scope<'a, '_> {
    /// Sets `token` as the location of an error in `result`, unless the error has a location.
    fn locate_error<T>(
        &self,
        token: Token<'a>,
        result: Result<T, impl Into<CompileError<'a>>>,
    ) -> Result<T, CompileError<'a>> {
        result.map_err(|error| {
            let CompileError { problem, location } = error.into();
            CompileError { problem, location: location.or(Some((self.metric, token))) }
        })
    }

    /// Takes the next token and converts it. If `convert` returns `None`, the error describes `expected`.
    fn parse_token<T>(
        &self,
        lexer: &mut Lexer<'a>,
        expected: &'static str,
        convert: impl FnOnce(&'a str) -> Option<T>,
    ) -> Result<T, CompileError<'a>> {
        let token = lexer.take_token();
        self.locate_error(token, convert(token.text).ok_or(Problem::Expected(expected)))
    }

    /// Takes the next token, which must be `quoted` without its backquotes.
    fn expect_token(&self, lexer: &mut Lexer<'a>, quoted: &'static str) -> Result<(), CompileError<'a>> {
        self.parse_token(lexer, quoted, |text| (text == quoted.trim_matches('`')).then_some(()))
    }

    /// Parses `[parse_item, parse_item]`.
    fn parse_list(
        &self,
        lexer: &mut Lexer<'a>,
        mut parse_item: impl FnMut(&mut Lexer<'a>) -> Result<(), CompileError<'a>>,
    ) -> Result<(), CompileError<'a>> {
        self.expect_token(lexer, "`[`")?;
        parse_item(lexer)?;
        while lexer.take_if_equal(",") {
            parse_item(lexer)?;
        }
        self.expect_token(lexer, "`]`")
    }

    /// Returns `None` for `DIMENSION_AID` and `DIMENSION_AGENT`, along which every counter has extent 1.
    fn parse_dimension(&self, lexer: &mut Lexer<'a>) -> Result<Option<Dimension>, CompileError<'a>> {
        self.parse_token(lexer, "DIMENSION_XCC, _INSTANCE, _SHADER_ENGINE, _SHADER_ARRAY or _WGP", |text| {
            match text.strip_prefix("DIMENSION_")? {
                "AID" | "AGENT" => Some(None),
                name => Dimension::ALL.into_iter().find(|dimension| dimension.name() == name).map(Some),
            }
        })
    }

    fn parse_index(
        &self,
        lexer: &mut Lexer<'a>,
        along: Option<Dimension>,
        extent: u16,
    ) -> Result<u32, CompileError<'a>> {
        let token = lexer.peek();
        let index = self.parse_token(lexer, "an index", |text| text.parse::<u32>().ok())?;
        let checked = match along {
            Some(along) if index >= extent.into() => Err(Problem::OutOfRange(along, extent.into())),
            None if index > 0 => Err(Problem::Expected("0, the only index of this dimension")),
            _ if index >= Indices::BITS => Err(Problem::Limit("select takes indices up to 127")),
            _ => Ok(index),
        };
        self.locate_error(token, checked)
    }
}

struct Compiler<'a, 'c, 's, L: InputResolver> {
    catalogue: &'a Catalogue,
    resolver: &'c L,
    program: &'c mut Program<'s, L::Key>,
    depth: u32,
    remaining_text_bytes: usize,
}

type CompileResult<'a> = Result<Value, CompileError<'a>>;

impl<'a, L: InputResolver> Compiler<'a, '_, '_, L> {
    fn compile_counter(&mut self, counter: Counter<'a>, parent: Option<&Scope<'a, '_>>) -> CompileResult<'a> {
        if let Some(instance) = counter.instance {
            if let Some(value) = self.resolver.resolve_instance(counter, self.program)? {
                return Ok(value);
            }
            let all_instances = self.compile_counter(counter.with_modifiers(counter.accumulate, None), parent)?;
            return Ok(Program::<L::Key>::select_instance(all_instances, instance)?);
        }
        if let Some(value) = self.resolver.resolve_counter(counter, self.program)? {
            return Ok(value);
        }
        let Source::Derived(text) = counter.definition.source else { return Err(Problem::NotRecorded.into()) };
        if let Some(value) = self.program.find_cached_metric(counter.id) {
            return Ok(value);
        }
        let scope = Scope { metric: counter.definition.name, parent };
        if core::iter::successors(parent, |outer| outer.parent).any(|outer| outer.metric == scope.metric) {
            return Err(Problem::Cycle.into());
        }
        self.remaining_text_bytes = self.remaining_text_bytes.checked_sub(text.len()).ok_or(TOO_LONG)?;
        let mut lexer = Lexer::new(text);
        let value = self.compile_expression(&scope, &mut lexer)?;
        scope.parse_token(&mut lexer, "an operator", |text| text.is_empty().then_some(()))?;
        self.program.cache_metric(counter.id, value)?;
        Ok(value)
    }

    fn compile_expression(&mut self, scope: &Scope<'a, '_>, lexer: &mut Lexer<'a>) -> CompileResult<'a> {
        let mut sum = self.compile_term(scope, lexer)?;
        while let symbol @ ("+" | "-") = lexer.peek().text {
            let operator = if symbol == "+" { Operator::Add } else { Operator::Subtract };
            let token = lexer.take_token();
            let term = self.compile_term(scope, lexer)?;
            sum = scope.locate_error(token, self.program.add_binary(operator, sum, term))?;
        }
        Ok(sum)
    }

    fn compile_term(&mut self, scope: &Scope<'a, '_>, lexer: &mut Lexer<'a>) -> CompileResult<'a> {
        let mut product = self.compile_factor(scope, lexer)?;
        while let symbol @ ("*" | "/") = lexer.peek().text {
            let operator = if symbol == "*" { Operator::Multiply } else { Operator::Divide };
            let token = lexer.take_token();
            let factor = self.compile_factor(scope, lexer)?;
            product = scope.locate_error(token, self.program.add_binary(operator, product, factor))?;
        }
        Ok(product)
    }

    /// Every recursion includes this function, so it enforces `MAX_DEPTH`.
    fn compile_factor(&mut self, scope: &Scope<'a, '_>, lexer: &mut Lexer<'a>) -> CompileResult<'a> {
        let token = lexer.take_token();
        self.depth += 1;
        let value = match token.text {
            _ if self.depth > MAX_DEPTH => Err(TOO_DEEP.into()),
            "(" => {
                self.compile_expression(scope, lexer).and_then(|value| scope.expect_token(lexer, "`)`").map(|()| value))
            }
            "-" => self.compile_negation(scope, lexer),
            _ if !token.is_name() => {
                token.parse_number().map(Value::from_number).ok_or(Problem::Expected("a name, a number or `(`").into())
            }
            _ if lexer.take_if_equal("(") => self.compile_call(scope, lexer, token),
            name => self.find_counter(name).and_then(|counter| self.compile_counter(counter, Some(scope))),
        };
        self.depth -= 1;
        scope.locate_error(token, value)
    }

    fn find_counter(&self, name: &str) -> Result<Counter<'a>, CompileError<'a>> {
        Ok(self.catalogue.get(name).ok_or(Problem::UnknownName)?)
    }

    fn compile_negation(&mut self, scope: &Scope<'a, '_>, lexer: &mut Lexer<'a>) -> CompileResult<'a> {
        let value = self.compile_factor(scope, lexer)?;
        Ok(self.program.add_binary(Operator::Multiply, value, Value::from_number(-1.0))?)
    }

    fn compile_call(&mut self, scope: &Scope<'a, '_>, lexer: &mut Lexer<'a>, function: Token<'a>) -> CompileResult<'a> {
        let value = match function.text {
            "accumulate" => self.compile_accumulate(scope, lexer)?,
            "reduce" | "select" => {
                let value = self.compile_expression(scope, lexer)?;
                scope.expect_token(lexer, "`,`")?;
                if function.text == "reduce" {
                    self.compile_reduce(scope, lexer, value)?
                } else {
                    self.compile_select(scope, lexer, value)?
                }
            }
            _ => return Err(Problem::Expected("reduce, select or accumulate").into()),
        };
        scope.expect_token(lexer, "`)`")?;
        Ok(value)
    }

    fn compile_reduce(&mut self, scope: &Scope<'a, '_>, lexer: &mut Lexer<'a>, mut value: Value) -> CompileResult<'a> {
        let token = lexer.peek();
        let reduction = scope.parse_token(lexer, "sum, min, max or avr", |text| match text {
            "sum" => Some(Reduction::Sum),
            "min" => Some(Reduction::Min),
            "max" => Some(Reduction::Max),
            "avr" => Some(Reduction::Mean),
            _ => None,
        })?;
        if !lexer.take_if_equal(",") {
            return scope.locate_error(token, self.program.add_reduction(reduction, value));
        }
        scope.parse_list(lexer, |lexer| {
            if let Some(along) = scope.parse_dimension(lexer)? {
                value = self.program.add_reduction_along(reduction, value, along)?;
            }
            Ok(())
        })?;
        Ok(value)
    }

    fn compile_select(&mut self, scope: &Scope<'a, '_>, lexer: &mut Lexer<'a>, mut value: Value) -> CompileResult<'a> {
        let mut seen = [false; Dimension::ALL.len()];
        scope.parse_list(lexer, |lexer| {
            let token = lexer.peek();
            let along = scope.parse_dimension(lexer)?;
            if along.is_some_and(|along| core::mem::replace(&mut seen[along as usize], true)) {
                return scope.locate_error(token, Err(Problem::Expected("each dimension only once")));
            }
            let extent = along.map_or(Ok(1), |along| Program::<L::Key>::get_selectable_extent(value, along))?;
            scope.expect_token(lexer, "`=`")?;
            let mut indices: Indices = 0;
            scope.parse_list(lexer, |lexer| {
                let token = lexer.peek();
                let first = scope.parse_index(lexer, along, extent)?;
                let last = if lexer.take_if_equal(":") { scope.parse_index(lexer, along, extent)? } else { first };
                for index in first..=last {
                    indices |= 1 << index;
                }
                scope.locate_error(
                    token,
                    if first <= last { Ok(()) } else { Err(Problem::Expected("the lower index first")) },
                )
            })?;
            if let Some(along) = along {
                value = self.program.add_selection(value, along, indices)?;
            }
            Ok(())
        })?;
        Ok(value)
    }

    fn compile_accumulate(&mut self, scope: &Scope<'a, '_>, lexer: &mut Lexer<'a>) -> CompileResult<'a> {
        let token = lexer.peek();
        scope.parse_token(lexer, "the name of an SQ counter", |_| token.is_name().then_some(()))?;
        let level = scope.locate_error(token, self.find_counter(token.text))?;
        scope.expect_token(lexer, "`,`")?;
        let accumulate = scope.parse_token(lexer, "HIGH_RES, LOW_RES or NONE", |text| match text {
            "HIGH_RES" => Some(Accumulate::HighRes),
            "LOW_RES" => Some(Accumulate::LowRes),
            "NONE" => Some(Accumulate::None),
            _ => None,
        })?;
        if !level.is_level() || level.accumulate != Accumulate::None {
            return scope.locate_error(token, Err(Problem::CannotAccumulate));
        }
        scope.locate_error(token, self.compile_counter(level.with_modifiers(accumulate, level.instance), Some(scope)))
    }
}
