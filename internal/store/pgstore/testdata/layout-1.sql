-- A database as Busway made it with layout 1, which every later version must use. It never changes.

CREATE TABLE busway.engines (
    id      integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name    text NOT NULL UNIQUE,
    holder  uuid NOT NULL UNIQUE DEFAULT gen_random_uuid(),
    expires timestamptz NOT NULL DEFAULT '-infinity'
);

CREATE FUNCTION busway.fence(claimed uuid, keep boolean) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF keep THEN
        PERFORM FROM busway.engines WHERE holder = claimed FOR KEY SHARE;
    ELSE
        PERFORM FROM busway.engines WHERE holder = claimed;
    END IF;
    IF NOT FOUND THEN
        RAISE 'deposed' USING ERRCODE = 'BW001';
    END IF;
END $$;

CREATE FUNCTION busway.scan(store regclass, low bytea, high bytea, room bigint)
RETURNS TABLE (key bytea, value bytea) LANGUAGE plpgsql AS $$
BEGIN
    FOR key, value IN EXECUTE format('SELECT key, value FROM %s WHERE key >= $1 AND key < $2 ORDER BY key', store)
        USING low, high
    LOOP
        EXIT WHEN room <= 0;
        room := room - octet_length(key) - octet_length(value);
        RETURN NEXT;
    END LOOP;
END $$;
COMMENT ON TABLE busway.engines IS 'Busway layout 1';

INSERT INTO busway.engines (name) VALUES ('ME1@Bus1');
CREATE TABLE busway.store_1 (key bytea PRIMARY KEY, value bytea NOT NULL) PARTITION BY RANGE (key);
ALTER TABLE busway.store_1 ALTER value SET STORAGE EXTERNAL;
CREATE TABLE busway.store_1_kept PARTITION OF busway.store_1 FOR VALUES FROM (MINVALUE) TO ('v')
    WITH (autovacuum_enabled = off, toast.autovacuum_enabled = off, toast_tuple_target = 8160);
CREATE UNLOGGED TABLE busway.store_1_spill PARTITION OF busway.store_1 FOR VALUES FROM ('v') TO (MAXVALUE)
    WITH (autovacuum_enabled = off, toast.autovacuum_enabled = off, toast_tuple_target = 8160);

INSERT INTO busway.store_1 VALUES ('mk', 'as it was written'), ('bk', repeat('large', 20000)::bytea), ('vk', 'dropped at start');
