port: 80
nested: {key: value}
