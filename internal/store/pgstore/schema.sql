-- What all engines in a database share. Each also has a table busway.store_<id>.

CREATE TABLE busway.engines (
    id      integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name    text NOT NULL UNIQUE,
    -- New at each takeover. Being unique makes it a key: changing it waits for a fence's lock, and a renewal does not.
    holder  uuid NOT NULL UNIQUE DEFAULT gen_random_uuid(),
    expires timestamptz NOT NULL DEFAULT '-infinity'
);

-- Fails its transaction unless the lease is the caller's. With keep, it stays so until the transaction ends.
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

-- Returns a range's pairs in order, and stops after the one that uses up the room.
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
