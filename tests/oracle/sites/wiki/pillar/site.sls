readers: [ann, bob]
