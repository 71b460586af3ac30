config: {connection: inventory}
answers: {sql: {inventory: []}}
error: does not have this minion
