//! Nacos configs from the command line: `cargo run --example nacos -- SERVERS get DATA_ID`

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use clap::{Parser, ValueEnum};
use okwire::nacos::{Agent, Profile, Source, Value};

/// Gets, publishes, removes or watches a Nacos config.
#[derive(Parser)]
struct Options {
    /// Such as `a:8848,b:8848`
    servers: String,
    action: Action,
    data_id: String,
    /// What to publish
    #[arg(allow_hyphen_values = true, required_if_eq("action", "publish"))]
    value: Option<String>,
    #[arg(long, default_value = "DEFAULT_GROUP")]
    group: String,
    /// The namespace's id
    #[arg(long, default_value = "")]
    namespace: String,
    /// Log in as this user, with the password in NACOS_PASSWORD
    #[arg(long)]
    username: Option<String>,
    /// Keep snapshots below this folder instead of the home folder
    #[arg(long)]
    folder: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Action {
    /// Print the value, exactly
    Get,
    Publish,
    Remove,
    /// Print the value and each later one, with a line break after each
    Watch,
}

fn main() -> Result<()> {
    let options = Options::parse();
    if options.value.is_some() && options.action != Action::Publish {
        bail!("only publish takes a value");
    }
    let mut profile = Profile::servers(options.servers).namespace(options.namespace);
    if let Some(username) = options.username {
        let password =
            std::env::var("NACOS_PASSWORD").context("--username needs NACOS_PASSWORD")?;
        profile = profile.login(username, password);
    }
    if let Some(folder) = options.folder {
        profile = profile.folder(folder);
    }
    let configs = Agent::new(&okwire_blocking::client()?, profile)?.configs();
    let key = (options.data_id, options.group);

    match options.action {
        Action::Get => show(configs.get(key)?.context("there is no such config")?, "")?,
        Action::Publish => configs.publish(key, options.value.unwrap_or_default())?,
        Action::Remove => configs.remove(key)?,
        Action::Watch => {
            for change in configs.watch(key) {
                match change {
                    Ok(Some(value)) => show(value, "\n")?,
                    Ok(None) => eprintln!("there is no such config"),
                    Err(error) => eprintln!("{error}"),
                }
            }
            bail!("the watch cannot go on");
        }
    }
    Ok(())
}

/// Standard output gets the content alone.
fn show(value: Value, end: &str) -> Result<()> {
    match (value.source, value.trouble) {
        (Source::Failover, _) => eprintln!("from the failover file"),
        (Source::Snapshot, Some(why)) => eprintln!("from the snapshot, since {why}"),
        (_, Some(why)) => eprintln!("no snapshot was saved: {why}"),
        (_, None) => {}
    }
    let mut stdout = std::io::stdout().lock();
    write!(stdout, "{}{end}", value.content)?;
    Ok(stdout.flush()?)
}
