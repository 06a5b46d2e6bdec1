//! One SELECT, or the same clauses in an UPDATE or DELETE.

use rhumb_wire::SqlError;

use super::from::Relation;
use super::graph::Node;
use super::scope::{Place, Scope};
use super::{Analysis, Block, Body, Item, ItemValue, NodeId, Query, Referent, Root, SortKey};
use crate::Flavor;
use crate::routing::KeyRule;
use crate::syntax::{Clauses, QueryShape};
use crate::text::{Kind, Span};

const LONGEST_RESULT_NAME: usize = 255;
const LONGEST_COLUMN_NAME: usize = 64;

impl Analysis<'_, '_> {
    /// Reads FROM and WHERE, and leaves their names in scope.
    fn rows(&mut self, clauses: &Clauses) -> Result<Block, SqlError> {
        let (first_source, first_node) = (self.sources.len(), self.graph.nodes.len());
        let lowest_outside = std::mem::replace(&mut self.lowest_node, NodeId::MAX);
        let mut block = Block::default();
        let Relation { scope, preserved } = match self.syntax.joins(clauses.from)? {
            Some(joins) => self.relation(&joins, &Scope::default(), &mut block)?,
            None => Relation::default(),
        };
        let sources = scope.sources.clone();
        self.scopes.push(scope);
        if !clauses.filter.is_empty() {
            self.filter(clauses.filter, &sources, &preserved, &mut block)?;
        }
        block.row_sources = first_source..self.sources.len();
        block.row_roots = self.roots(&preserved, block.row_sources.clone());
        block.rows_are_correlated = self.lowest_node <= first_node;
        self.lowest_node = self.lowest_node.min(lowest_outside);
        Ok(block)
    }

    /// Reads an UPDATE or DELETE. Returns the column of each assignment too.
    pub fn modification(
        &mut self,
        clauses: &Clauses,
        assignments: &[(Span, Span)],
    ) -> Result<(Block, Vec<Referent>), SqlError> {
        let mut block = self.rows(clauses)?;
        let mut assigned = Vec::new();
        for &(column, value) in assignments {
            self.qualify_column(column)?;
            let referent = self.resolve(column, Place::Rows);
            let expression = self.syntax.expression(value)?;
            expression.names.iter().try_for_each(|&name| self.check_unambiguous(name))?;
            self.bind(&expression, Place::Rows, &mut block)?;
            if let Some(node) = referent.column().filter(|_| self.syntax.source(column) != self.syntax.source(value)) {
                self.graph.nodes[node].is_assigned = true;
            }
            assigned.push(referent);
        }
        self.sort_keys(clauses.order_by, Place::Rows, &mut block)?;
        self.scopes.pop();
        self.leave_ctes(0)?;
        block.row_roots.retain(|root| self.holds_together(root, 0..self.sources.len()));
        Ok((block, assigned))
    }

    pub(super) fn select(&mut self, span: Span, shape: &QueryShape) -> Result<Query, SqlError> {
        let clauses = shape.clauses;
        let mut block = self.rows(&clauses)?;
        block.is_distinct = self.syntax.find(clauses.modifiers, &["DISTINCT", "DISTINCTROW"]).is_some();
        for item in self.syntax.list(clauses.items) {
            let value = self.item(item, &mut block)?;
            block.items.push(Item { span: item, value });
        }
        let mut columns = self.result_columns(&block);
        if !clauses.order_by.is_empty() || !clauses.group_by.is_empty() {
            self.name_strings(&block, &mut columns);
        }
        let item_names = columns.iter().filter_map(|column| Some((column.name.clone()?, column.item, column.plain)));
        if let Some(scope) = self.scopes.last_mut() {
            scope.item_names = item_names.collect();
        }
        block.group_by = self.sort_keys(clauses.group_by, Place::GroupOrOrder, &mut block)?;
        block.order_by = self.sort_keys(clauses.order_by, Place::GroupOrOrder, &mut block)?;
        self.tie_to_results(&mut block, &columns);
        let grouped: Vec<NodeId> = block.group_by.iter().filter_map(|key| key.column).collect();
        if !clauses.having.is_empty() {
            self.bind(&self.syntax.expression(clauses.having)?, Place::Having(&grouped), &mut block)?;
        }
        for definition in self.syntax.list(clauses.windows) {
            let window = self.syntax.window(self.syntax.group(definition.start + 2)?)?;
            self.bind(&window, Place::GroupOrOrder, &mut block)?;
        }
        self.doubt_shadowed_names(&mut block, clauses.windows);
        let partitions = self.partitions(&block, &clauses, grouped, &columns);
        self.scopes.pop();

        let is_kept_whole = |root: &&Root| {
            let keys = root.iter().filter_map(|&source| self.sources[source].key());
            let twins = |(rule, key): (&KeyRule, _)| {
                if rule.keeps_equal_keys_together() { self.graph.twins(key) } else { [].into() }
            };
            let mut twins = keys.filter(|_| !partitions.is_empty()).map(twins);
            twins.all(|twins| partitions.iter().all(|columns| columns.iter().any(|column| twins.contains(column))))
                && self.holds_together(root, block.row_sources.start..self.sources.len())
        };
        let roots = block.row_roots.iter().filter(is_kept_whole).cloned().collect();
        let outputs = columns.into_iter().map(|column| self.output(column, &clauses, &partitions)).collect();
        let is_known = block.items.iter().all(|item| !matches!(item.value, ItemValue::Star(None)));
        let body = Body::Block(Box::new(block));
        Ok(Query { span, body_span: shape.body, clauses, body, outputs: is_known.then_some(outputs), roots })
    }

    fn item(&mut self, item: Span, block: &mut Block) -> Result<ItemValue, SqlError> {
        let syntax = self.syntax;
        let is_star = !item.is_empty() && syntax.is(item.end - 1, "*");
        if is_star && (item.len() == 1 || syntax.dotted_end(item.start) + 2 == item.end) {
            self.qualify_column(item)?;
            return Ok(ItemValue::Star(self.star(item)));
        }
        let (expression, end) = syntax.leading_expression(item)?;
        let alias = (end < item.end).then(|| syntax.skip_any(end, &["AS"]));
        if let Some(alias) = alias {
            syntax.expect_end(alias + 1, item)?;
            self.fixed.extend((syntax.kind(alias) == Some(Kind::String)).then_some(alias));
        }
        self.bind(&expression, Place::Rows, block)?;
        let name = expression.plain_name();
        if alias.is_none() && name.is_none() {
            self.unnamed_items.push((item, if self.depth == 1 { LONGEST_RESULT_NAME } else { LONGEST_COLUMN_NAME }));
        }
        let column = name.and_then(|name| self.resolve(name, Place::Rows).column());
        if let Some(column) = column.filter(|_| alias.is_none()) {
            self.keep_spelling(item, column);
        }
        Ok(ItemValue::Expression { span: Span::new(item.start, end), alias, column })
    }

    fn star(&self, item: Span) -> Option<Vec<NodeId>> {
        let scope = self.scopes.last().filter(|scope| !scope.is_open)?;
        let columns = match item.len() {
            1 => &scope.columns,
            _ => &self.sources[self.source_called(&scope.sources, item.end - 3)?].columns,
        };
        Some(columns.iter().copied().filter(|&node| !self.graph.nodes[node].is_invisible).collect())
    }

    fn result_columns(&self, block: &Block) -> Vec<ResultColumn> {
        let mut columns = Vec::new();
        let name_of = |node: NodeId| self.graph.nodes[node].name.clone();
        for (item, Item { value, .. }) in block.items.iter().enumerate() {
            match value {
                ItemValue::Star(nodes) => columns.extend(nodes.iter().flatten().map(|&node| ResultColumn {
                    name: name_of(node),
                    item,
                    plain: Some(node),
                })),
                &ItemValue::Expression { alias, column, .. } => {
                    let name = alias.map(|alias| self.syntax.name(alias).into()).or_else(|| name_of(column?));
                    columns.push(ResultColumn { name, item, plain: column });
                }
            }
        }
        columns
    }

    /// A string that is a whole item names it, and may then hide a column.
    fn name_strings(&mut self, block: &Block, columns: &mut [ResultColumn]) {
        for column in columns {
            let span = block.items[column.item].span;
            if span.len() == 1 && self.syntax.kind(span.start) == Some(Kind::String) {
                column.name = Some(self.syntax.name(span.start).into());
                self.fixed.insert(span.start);
            }
        }
    }

    pub(super) fn sort_keys(&mut self, list: Span, place: Place, block: &mut Block) -> Result<Vec<SortKey>, SqlError> {
        let mut keys = Vec::new();
        for member in self.syntax.list(list) {
            let (expression, end) = self.syntax.leading_expression(member)?;
            let is_descending = end < member.end && self.syntax.is(end, "DESC");
            self.syntax.expect_end(self.syntax.skip_any(end, &["ASC", "DESC"]), member)?;
            self.bind(&expression, place, block)?;
            let column = expression.plain_name().and_then(|name| self.resolve(name, place).column());
            keys.push(SortKey { span: Span::new(member.start, end), item: None, output: None, column, is_descending });
        }
        Ok(keys)
    }

    /// Finds the result columns that GROUP BY and ORDER BY name. Only ORDER BY prefers an alias to a table's column.
    fn tie_to_results(&mut self, block: &mut Block, columns: &[ResultColumn]) {
        let grouping = block.group_by.iter_mut().map(|key| (key, false));
        for (key, prefers_alias) in grouping.chain(block.order_by.iter_mut().map(|key| (key, true))) {
            let bare = self.without_signs(key.span);
            key.output = match self.syntax.kind(bare.start).filter(|_| bare.len() == 1) {
                _ if self.is_read_as_one(bare) => (!columns.is_empty()).then_some(0),
                Some(Kind::Integer) => {
                    self.fixed.insert(bare.start);
                    let position = self.syntax.name(bare.start).parse::<usize>().ok();
                    position.and_then(|position| position.checked_sub(1)).filter(|&index| index < columns.len())
                }
                Some(kind) if kind.is_name() && (prefers_alias || key.column.is_none()) => (self
                    .item_named(bare.start))
                .and_then(|named| columns.iter().position(|column| (column.item, column.plain) == named)),
                _ => None,
            };
            if let Some(column) = key.output.map(|output| &columns[output]) {
                (key.item, key.column) = (Some(column.item), column.plain);
                block.uses.retain(|used| used.span != bare);
            }
        }
    }

    /// A key without the parentheses and signs that a server's parser drops. MariaDB's also works out `- -2`.
    fn without_signs(&self, key: Span) -> Span {
        let (syntax, (number, is_negated)) = (self.syntax, self.under_prefixes(key, &["-"]));
        let is_number = number.len() == 1 && syntax.kind(number.start) == Some(Kind::Integer);
        match syntax.dialect.flavor == Flavor::MariaDb && !is_negated && (is_number || self.is_read_as_one(number)) {
            true => number,
            false => self.under_prefixes(key, &[]).0,
        }
    }

    /// MariaDB takes TRUE and NOT FALSE for the position 1.
    fn is_read_as_one(&self, key: Span) -> bool {
        let (syntax, (word, is_negated)) = (self.syntax, self.under_prefixes(key, &["NOT", "!"]));
        let is_true = syntax.is(word.start, if is_negated { "FALSE" } else { "TRUE" });
        syntax.dialect.flavor == Flavor::MariaDb && word.len() == 1 && is_true
    }

    /// What is left of `span` without parentheses, plus signs and `negations`, and whether those were odd in number.
    fn under_prefixes(&self, span: Span, negations: &[&str]) -> (Span, bool) {
        let (syntax, mut is_negated) = (self.syntax, false);
        let mut bare = syntax.unwrapped(span);
        while bare.len() > 1 && (syntax.is(bare.start, "+") || syntax.is_any(bare.start, negations)) {
            is_negated ^= !syntax.is(bare.start, "+");
            bare = syntax.unwrapped(bare.starting_at(bare.start + 1));
        }
        (bare, is_negated)
    }

    /// Servers differ on whether an alias hides a column of the same name within a window.
    fn doubt_shadowed_names(&self, block: &mut Block, definitions: Span) {
        let windows: Vec<Span> = block.calls.iter().filter_map(|call| call.window).chain([definitions]).collect();
        for used in block
            .uses
            .iter_mut()
            .filter(|used| used.span.len() == 1 && windows.iter().any(|window| window.covers(used.span)))
        {
            if used.of.column().is_some()
                && self.item_named(used.span.start).is_some_and(|(_, plain)| plain != used.of.column())
            {
                used.of = Referent::Unknown;
            }
        }
    }

    /// For each way in which the block puts rows together, the columns on which those rows agree.
    fn partitions(
        &self,
        block: &Block,
        clauses: &Clauses,
        grouped: Vec<NodeId>,
        columns: &[ResultColumn],
    ) -> Vec<Vec<NodeId>> {
        let windows = block.calls.iter().filter_map(|call| call.window);
        let mut partitions: Vec<_> = windows.map(|window| self.window_columns(window, clauses.windows)).collect();
        if block.is_grouped(self.syntax) {
            partitions.push(if clauses.has_rollup { Vec::new() } else { grouped });
        }
        if block.is_distinct {
            partitions.push(columns.iter().filter_map(|column| column.plain).collect());
        }
        partitions
    }

    fn window_columns(&self, window: Span, definitions: Span) -> Vec<NodeId> {
        let syntax = self.syntax;
        let is_named = |named: &Span| !window.is_empty() && syntax.name(named.start) == syntax.name(window.start);
        let window =
            syntax.list(definitions).find(is_named).and_then(|named| syntax.inside(named.start + 2)).unwrap_or(window);
        let Some(start) = syntax.after(window.start, &["PARTITION", "BY"]) else { return Vec::new() };
        let end = syntax.find(window, &["ORDER", "ROWS", "RANGE"]).unwrap_or(window.end);
        let names =
            syntax.list(Span::new(start, end)).filter_map(|member| syntax.expression(member).ok()?.plain_name());
        // Servers differ on whether an alias hides a column here.
        let is_plain =
            |name: Span, node| name.len() > 1 || self.item_named(name.start).is_none_or(|(_, item)| item == Some(node));
        names.filter_map(|name| self.resolve(name, Place::Rows).column().filter(|&node| is_plain(name, node))).collect()
    }

    fn output(&mut self, column: ResultColumn, clauses: &Clauses, partitions: &[Vec<NodeId>]) -> NodeId {
        let Some(inner) = column.plain else { return self.graph.add(Node { name: column.name, ..Node::default() }) };
        let mut node = Node { name: column.name, source: None, is_invisible: false, ..self.graph.nodes[inner].clone() };
        let is_partition = partitions.iter().all(|columns| columns.contains(&inner));
        node.is_never_null &= is_partition;
        let output = self.graph.add(node);
        if !clauses.has_rollup {
            self.graph.follow(inner, output);
        }
        if is_partition && clauses.limit.is_none() {
            self.graph.follow(output, inner);
        }
        output
    }
}

struct ResultColumn {
    name: Option<String>,
    item: usize,
    /// The column that it is, if it is no more than that.
    plain: Option<NodeId>,
}
