base:
  '*': [storage, database, application, web]
