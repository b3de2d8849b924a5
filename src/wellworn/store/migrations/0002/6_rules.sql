-- Every recall reads the rules, which are a few facts among many. Format 1 typed them "instruction".
CREATE INDEX records_rules ON records (scope)
    WHERE (data LIKE '%"type":"rule"%' OR data LIKE '%"type":"instruction"%');
