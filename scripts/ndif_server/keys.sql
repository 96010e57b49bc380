-- What NDIF reads to check a key. Ours has no tags, so every request runs in the sandbox.
CREATE TABLE users (user_id int PRIMARY KEY, email text);
CREATE TABLE keys (key_id uuid PRIMARY KEY, user_id int);
CREATE TABLE user_tags (user_tag_id int PRIMARY KEY, name text);
CREATE TABLE key_user_tag_assignments (key_id uuid, user_tag_id int);
INSERT INTO users VALUES (1, 'test@example.invalid');
INSERT INTO keys VALUES (:'key', 1);
