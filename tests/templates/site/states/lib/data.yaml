b: {{ grains.os }}
a: [1, {x: y}]
