creation_rules:
- path_regex: \.sops\.yaml$
  encrypted_regex: ^(data|stringData)$
  age: age1x6qx9e8dd472mu57thswtrsludg2cejnjq3atzzygmr8wuzcugssctga3e
