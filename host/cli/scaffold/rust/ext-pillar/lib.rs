use hostctl_sdk::{Minion, Result};
use serde::{Deserialize, Serialize};

/// What follows the plugin's name in `ext_pillar`.
#[derive(Deserialize)]
struct Config {
    greeting: Option<String>,
}

#[derive(Serialize)]
struct Pillar {
    motd: String,
}

fn pillar(minion: Minion, config: Config) -> Result<Pillar> {
    let greeting = config.greeting.unwrap_or("Hello".into());
    let os: String = minion.grain("os")?.unwrap_or("an unknown system".into());
    Ok(Pillar { motd: format!("{greeting} from {}, on {os}", minion.id()) })
}

hostctl_sdk::ext_pillar!(pillar);
