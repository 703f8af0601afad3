-- Format 3. Once it is released, never rewrite this file.
CREATE TABLE cutline_columns (
	study INTEGER NOT NULL,
	place INTEGER NOT NULL,
	first INTEGER NOT NULL,
	revision BIGINT NOT NULL,
	name TEXT NOT NULL,
	kind TEXT NOT NULL,
	data BYTEA NOT NULL,
	PRIMARY KEY (study, place, first)
);
CREATE TABLE cutline_details (
	study INTEGER NOT NULL,
	position INTEGER NOT NULL,
	cells TEXT NOT NULL,
	PRIMARY KEY (study, position)
);
CREATE TABLE cutline_extras (
	study INTEGER NOT NULL,
	name TEXT NOT NULL,
	data TEXT NOT NULL,
	PRIMARY KEY (study, name)
);
CREATE TABLE cutline_fits (
	study INTEGER NOT NULL,
	fit TEXT NOT NULL,
	PRIMARY KEY (study)
);
CREATE TABLE cutline_format (
	version INTEGER NOT NULL,
	PRIMARY KEY (version)
);
CREATE TABLE cutline_items (
	study INTEGER NOT NULL,
	position INTEGER NOT NULL,
	id TEXT NOT NULL,
	revision BIGINT NOT NULL,
	n BIGINT NOT NULL,
	total DOUBLE PRECISION NOT NULL,
	squares DOUBLE PRECISION NOT NULL,
	pending BIGINT NOT NULL,
	issued BIGINT NOT NULL,
	failed BIGINT NOT NULL,
	streak BIGINT NOT NULL,
	paused BOOLEAN NOT NULL,
	bills BIGINT DEFAULT 0 NOT NULL,
	billed DOUBLE PRECISION DEFAULT 0 NOT NULL,
	second_bills BIGINT DEFAULT 0 NOT NULL,
	second_billed DOUBLE PRECISION DEFAULT 0 NOT NULL,
	PRIMARY KEY (study, position)
);
CREATE TABLE cutline_studies (
	study INTEGER NOT NULL,
	name TEXT NOT NULL,
	prefix TEXT NOT NULL,
	settings TEXT NOT NULL,
	totals TEXT NOT NULL,
	revision BIGINT NOT NULL,
	fit_revision BIGINT NOT NULL,
	items_revision BIGINT NOT NULL,
	PRIMARY KEY (study),
	UNIQUE (name)
);
CREATE TABLE cutline_tickets (
	study INTEGER NOT NULL,
	serial BIGINT NOT NULL,
	position INTEGER NOT NULL,
	repeat BIGINT NOT NULL,
	state TEXT NOT NULL,
	time DOUBLE PRECISION NOT NULL,
	deadline DOUBLE PRECISION,
	value DOUBLE PRECISION,
	note TEXT,
	late BOOLEAN NOT NULL,
	free BOOLEAN NOT NULL,
	source TEXT,
	asked DOUBLE PRECISION,
	expected_cost DOUBLE PRECISION,
	cost DOUBLE PRECISION,
	rater TEXT,
	several TEXT,
	system INTEGER,
	PRIMARY KEY (study, serial)
);
CREATE INDEX cutline_items_by_revision ON cutline_items (study, revision);
CREATE INDEX cutline_tickets_by_item ON cutline_tickets (study, position);
CREATE INDEX cutline_tickets_by_rater ON cutline_tickets (study, rater) WHERE rater IS NOT NULL;
CREATE INDEX cutline_tickets_open ON cutline_tickets (study, deadline) WHERE state = 'open';
