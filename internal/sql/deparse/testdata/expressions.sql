-- Conditions on clinic.staff, which are model-written.
salary > 0
salary * 1.5 + id > -3
(id + ward) * 2 - boss / (id - 1) <> 0
id - (ward - boss) > - id
fte BETWEEN 0.1 AND 1
full_name <> '' AND (on_call OR NOT on_call AND id > 1)
full_name LIKE 'a%' OR full_name !~* 'it''s'
lower(full_name) = upper(full_name || 'x')
length(full_name) < 40
hired >= '2000-01-01' AND hired + 1 < CURRENT_DATE
hired IS NULL OR boss IS NOT NULL
boss IS DISTINCT FROM id
id IN (1, 2, 3)
'triage' = ANY (skills)
shifts[1] < ALL (ARRAY[1, 2])
cardinality(shifts[1:2]) = 2
COALESCE(salary, 0) >= GREATEST(id, 1)
NULLIF(id, 0) > 0
CASE WHEN on_call THEN id ELSE 0 END > 0
profile ->> 'grade' = '7'
profile @> '{"ok": true}'
salary::integer > id::numeric(5,1)
id::text <> 'a' COLLATE "C"
badge <> '00000000-0000-0000-0000-000000000000'
photo <> '\x00'
'soon'::clinic.triage < 'urgent'
id < 5000000000
