//! `rhumb scan`

mod cell;
mod format;

use std::io::{self, Write};

use miette::{Context, IntoDiagnostic, bail};
use mysql_async::Row;
use rhumb_rules::ShardList;
use rhumb_sdk::{Client, Scan};

use format::{Encoder, Format};

const OUTPUT_BUFFER_BYTES: usize = 64 * 1024;

/// Print a table's rows, shard by shard in primary-key order
#[derive(clap::Args)]
pub struct Args {
    /// The proxy and database, as in mysql://app:app@127.0.0.1:3307/shop, or .../shop:17 for one shard
    url: String,
    /// The table's logical name
    table: String,
    /// Only these shards, as in 17 or "0-31, 96" [default: all that hold the table's rows]
    #[arg(long, value_name = "LIST")]
    shards: Option<String>,
    /// Only the rows that meet this condition
    #[arg(long = "where", value_name = "SQL", allow_hyphen_values = true)]
    condition: Option<String>,
    /// Only these columns, in this order
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    columns: Option<Vec<String>>,
    /// How to write the rows
    #[arg(long, value_enum, default_value_t = Format::Jsonl)]
    format: Format,
    /// In CSV, do not put ' before text that a spreadsheet would run as a formula
    #[arg(long)]
    verbatim: bool,
    /// Read from replicas
    #[arg(long)]
    replica: bool,
}

pub fn run(args: Args) -> miette::Result<()> {
    // The SDK reads ahead on the one worker, while this thread encodes rows and waits for whoever takes them.
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().into_diagnostic()?;
    let mut output = Output::default();
    let outcome = runtime.block_on(print_table(&args, &mut output));
    runtime.shutdown_background();
    // The rows before an error are still printed.
    outcome.and(output.flush())
}

async fn print_table(args: &Args, output: &mut Output) -> miette::Result<()> {
    let client = Client::new(&args.url).into_diagnostic()?;
    let shards = chosen_shards(&client, args).await?;
    let failure = |shard| format!("cannot scan `{}` on shard {shard}", args.table);
    let opened = client.scan_shards::<Row>(shards.iter(), &args.scan()).await;
    let mut rows = opened.into_diagnostic().wrap_err_with(|| failure(shards.iter().next().unwrap_or(0)))?;
    let encoder = Encoder::new(args.format, !args.verbatim, rows.columns(), &mut output.buffer);
    print_rows(&mut rows, encoder, output).await.wrap_err_with(|| failure(rows.shard()))
}

async fn chosen_shards(client: &Client, args: &Args) -> miette::Result<ShardList> {
    match (&args.shards, client.pinned_shard()) {
        (None, Some(pinned)) => Ok(ShardList::from_iter([pinned])),
        (None, None) => {
            Ok(client.shards_of(&args.table).await.into_diagnostic()?.iter().map(|shard| shard.number).collect())
        }
        (Some(text), _) => {
            parse_shards(text, client.shards().await.into_diagnostic()?.len().try_into().into_diagnostic()?)
        }
    }
}

fn parse_shards(text: &str, count: u32) -> miette::Result<ShardList> {
    match ShardList::parse(text, count) {
        Ok(list) if list != ShardList::default() => Ok(list),
        Ok(_) => bail!(help = "Write a list such as \"0-31, 96\".", "--shards names no shard"),
        Err(problem) => bail!(help = problem.mend, "in --shards, {}", problem.fault),
    }
}

async fn print_rows(rows: &mut rhumb_sdk::Rows, mut encoder: Encoder, output: &mut Output) -> miette::Result<()> {
    while !output.is_closed
        && let Some(row) = rows.try_next().await.into_diagnostic()?
    {
        encoder.write_row(&row, &mut output.buffer)?;
        if output.buffer.len() >= OUTPUT_BUFFER_BYTES {
            output.flush()?;
        }
    }
    output.flush()
}

impl Args {
    fn scan(&self) -> Scan {
        let mut scan = Scan::table(&self.table);
        if let Some(columns) = &self.columns {
            scan = scan.columns(columns.iter().map(|name| name.trim()));
        }
        if let Some(condition) = &self.condition {
            scan = scan.filter(condition, ());
        }
        if self.replica { scan.replica() } else { scan }
    }
}

/// Standard output, written in large pieces that end with a line.
#[derive(Default)]
struct Output {
    buffer: Vec<u8>,
    /// The reader has gone, as `head` does. That ends the scan and is no error.
    is_closed: bool,
}

impl Output {
    fn flush(&mut self) -> miette::Result<()> {
        let written = io::stdout().write_all(&self.buffer);
        self.buffer.clear();
        match written {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => self.is_closed = true,
            other => other.into_diagnostic().wrap_err("cannot write to standard output")?,
        }
        Ok(())
    }
}
