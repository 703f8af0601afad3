-- The tables that the first release made in PostgreSQL, from pg_dump. Never rewrite this file.
CREATE TABLE cutline_details (
    study integer NOT NULL,
    "position" integer NOT NULL,
    cells text NOT NULL
);
CREATE TABLE cutline_fits (
    study integer NOT NULL,
    fit text NOT NULL
);
CREATE TABLE cutline_format (
    version integer NOT NULL
);
CREATE TABLE cutline_items (
    study integer NOT NULL,
    "position" integer NOT NULL,
    id text NOT NULL,
    revision bigint NOT NULL,
    n bigint NOT NULL,
    total double precision NOT NULL,
    squares double precision NOT NULL,
    pending bigint NOT NULL,
    issued bigint NOT NULL,
    failed bigint NOT NULL,
    streak bigint NOT NULL,
    paused boolean NOT NULL
);
CREATE TABLE cutline_studies (
    study integer NOT NULL,
    name text NOT NULL,
    token text NOT NULL,
    settings text NOT NULL,
    given_items bigint NOT NULL,
    given_budget bigint NOT NULL,
    revision bigint NOT NULL,
    fit_revision bigint NOT NULL,
    budget bigint NOT NULL,
    origin double precision,
    spent bigint NOT NULL,
    pending bigint NOT NULL,
    results bigint NOT NULL,
    next_serial bigint NOT NULL
);
CREATE TABLE cutline_tickets (
    study integer NOT NULL,
    serial bigint NOT NULL,
    "position" integer NOT NULL,
    repeat bigint NOT NULL,
    state text NOT NULL,
    "time" double precision NOT NULL,
    deadline double precision,
    value double precision,
    note text,
    late boolean NOT NULL,
    free boolean NOT NULL,
    source text
);
ALTER TABLE ONLY cutline_details
    ADD CONSTRAINT cutline_details_pkey PRIMARY KEY (study, "position");
ALTER TABLE ONLY cutline_fits
    ADD CONSTRAINT cutline_fits_pkey PRIMARY KEY (study);
ALTER TABLE ONLY cutline_format
    ADD CONSTRAINT cutline_format_pkey PRIMARY KEY (version);
ALTER TABLE ONLY cutline_items
    ADD CONSTRAINT cutline_items_pkey PRIMARY KEY (study, "position");
ALTER TABLE ONLY cutline_studies
    ADD CONSTRAINT cutline_studies_name_key UNIQUE (name);
ALTER TABLE ONLY cutline_studies
    ADD CONSTRAINT cutline_studies_pkey PRIMARY KEY (study);
ALTER TABLE ONLY cutline_tickets
    ADD CONSTRAINT cutline_tickets_pkey PRIMARY KEY (study, serial);
CREATE INDEX cutline_items_by_revision ON cutline_items USING btree (study, revision);
CREATE INDEX cutline_tickets_by_item ON cutline_tickets USING btree (study, "position");
CREATE INDEX cutline_tickets_by_source ON cutline_tickets USING btree (study, source) WHERE (source IS NOT NULL);
CREATE INDEX cutline_tickets_open ON cutline_tickets USING btree (study, deadline) WHERE (state = 'open'::text);
