-- Digests of a reviewed row, of a reviewer or a file, and of what that last said of the row. `edited` has the columns
-- that it corrected, unless another has spoken since.
(subject VARCHAR NOT NULL, sender VARCHAR NOT NULL, said VARCHAR NOT NULL, edited VARCHAR[] NOT NULL)
