-- A text with each digit as 9. Nine replacements take half as long as one translation.
CREATE OR REPLACE MACRO _dq_nines(_dq_text) AS
replace(replace(replace(replace(replace(replace(replace(replace(replace(
    _dq_text, '0', '9'), '1', '9'), '2', '9'), '3', '9'), '4', '9'), '5', '9'), '6', '9'), '7', '9'), '8', '9');

-- A text with each digit as 9, each capital as A and each small letter as a. It ends after 30 characters.
CREATE OR REPLACE MACRO _dq_shape(_dq_text) AS
regexp_replace(regexp_replace(
    translate(
        left(_dq_text, 30),
        '012345678BCDEFGHIJKLMNOPQRSTUVWXYZbcdefghijklmnopqrstuvwxyz',
        repeat('9', 9) || repeat('A', 25) || repeat('a', 25)
    ),
    '[^\P{Lu}A]', 'A', 'g'), '[^\P{Ll}a]', 'a', 'g');

-- Common given names and surnames of several languages. A list of people has a good share of them.
CREATE OR REPLACE MACRO _dq_common_names() AS
string_split(
    'james john robert michael william david richard joseph thomas charles christopher daniel matthew anthony '
    || 'mark donald steven paul andrew joshua kenneth kevin brian george timothy ronald edward jason jeffrey ryan '
    || 'jacob gary nicholas eric jonathan stephen larry justin scott brandon benjamin samuel frank alexander patrick '
    || 'jack peter henry adam noah liam oliver harry bob tom joe mike dave carl mary patricia jennifer linda '
    || 'elizabeth barbara susan jessica sarah karen lisa nancy betty margaret sandra ashley kimberly emily donna '
    || 'michelle carol amanda dorothy melissa deborah stephanie rebecca sharon laura cynthia amy angela anna ann '
    || 'anne emma nicole helen samantha rachel maria julia alice jane olivia sophia eve eva grace hannah jose juan '
    || 'luis carlos jorge pedro miguel antonio manuel francisco joao ana carmen sofia lucia jean pierre michel marie '
    || 'sophie hans klaus jurgen stefan andreas jan lars giuseppe marco giovanni piotr ivan sergey dmitry olga elena '
    || 'natalia mohammed muhammad mohamed ahmed ali omar fatima aisha raj rahul amit priya wei ming hiroshi yuki '
    || 'smith johnson williams brown jones miller davis wilson anderson taylor moore martin lee thompson harris '
    || 'clark lewis walker garcia rodriguez martinez hernandez lopez gonzalez perez sanchez silva santos muller '
    || 'mueller schmidt schneider fischer meyer weber dubois rossi kowalski novak ivanov wang li zhang liu chen kim '
    || 'nguyen patel singh kumar khan sato suzuki tanaka александр сергеи дмитрии андреи алексеи иван владимир '
    || 'михаил елена ольга наталья анна мария татьяна ирина иванов иванова петров петрова смирнов смирнова',
    ' '
);

-- Words for a kind of customer, patient, carer, payment or channel, as in Small Business. None is a usual surname.
CREATE OR REPLACE MACRO _dq_kind_words() AS
'(business|corporate|corporation|enterprise|retail|wholesale|consumer|commercial|government|public|private|sector'
|| '|office|profit|individual|personal|employed|market|account|premium|standard|regular|basic|loyal|new|existing'
|| '|returning|first|second|third|time|term|risk|value|tier|level|senior|junior|adult|family|partner|relative|self'
|| '|other|unknown|not|no|non|customer|client|member|patient|inpatient|outpatient|user|owner|staff|employee|student'
|| '|manager|agent|officer|assistant|doctor|physician|surgeon|nurse|practitioner|specialist|therapist|worker|general'
|| '|practice|medicine|surgery|care|emergency|department|team|service|support|sale|credit|debit|card|cash|transfer'
|| '|pay|payment|insurance|plan|direct|online|web|website|mobile|phone|mail|email|media|search|system|internal'
|| '|external)';

-- What one text looks like. The first match counts.
CREATE OR REPLACE MACRO _dq_look(_dq_text) AS
CASE
    WHEN regexp_full_match(_dq_text, '0\d{1,7}(\.\d+)?|[A-Z]\d{2,4}(\.\d+)?|\d{4}[A-Z]') THEN 'code'
    WHEN regexp_full_match(_dq_text, '\d+') THEN 'digits'
    WHEN regexp_matches(_dq_text, $DATE_TEXT) OR regexp_matches(_dq_text, '^\d\d?:\d\d ?[ap]\.m\.$') THEN 'date'
    WHEN regexp_matches(_dq_text,
        -- An e-mail address, or a social security, card or phone number, anywhere in the text.
        '\S@[^\s@]+\.[a-zA-Z]|\b(\d{3}-\d\d|\d{4}([ -]\d{4}){2})[ -]\d{4}\b|(\(\d{3}\) ?|\b\d{3}[-.])\d{3}[-.]\d{4}\b'
        -- An international phone number, a masked number, an IP address and an IBAN.
        || '|^(\+\d([ ().-]*\d){8,14}|[*Xx•]{3}[*Xx• -]*\d{4}|\d{1,3}(\.\d{1,3}){2}\.\d\d?'
        || '|[A-Z]{2}\d\d( ?[A-Z\d]){4}( ?\d){7,}\w*'
        -- National numbers with letters: British, Spanish, Italian, Indian, and Medicare's.
        || '|[A-Z]{2}( ?\d\d){3} ?[A-D]|\d{8}-?[A-Z]|[A-Z]{6}\d\d[A-Z]\d\d[A-Z]\d{3}[A-Z]|[A-Z]{5}\d{4}[A-Z]'
        || '|\d[A-Z][A-Z\d]\d-?[A-Z][A-Z\d]\d-?[A-Z]{2}\d\d)$'
    ) THEN 'contact'
    WHEN regexp_full_match(_dq_text, '\d{3} \d{3} \d{3}') THEN 'grouped digits'
    WHEN regexp_matches(_dq_text, $NUMBER_TEXT) OR regexp_full_match(_dq_text, '\d+(\.\d+)? [a-z]+\.?') THEN 'number'
    WHEN regexp_full_match(_dq_text, '\(?\d([ ()./-]{0,2}\d){8,18}') THEN 'grouped digits'
    WHEN regexp_full_match(_dq_text, '(?i)[\da-f]{8}(-?[\da-f]{4}){3}-?[\da-f]{12,}') THEN 'hash'
    WHEN regexp_full_match(_dq_text, '(?i)(' || _dq_person_words() || '|mrn|acct?)[ _#-]?\d+') THEN 'person id'
    WHEN regexp_matches(_dq_text,
        '(?i)^\d+\w?,? (\S+ ){1,4}(st|street|ave|avenue|rd|road|blvd|boulevard|dr|drive|ln|lane|way|ct|court|pl|place'
        || '|hwy|highway|pkwy|terrace|close)\b|\b(apt|suite|p\.? ?o\.? box)\.? \d'
        || '|(stra(ss|ß)e|str\.|weg|gasse|straat) \d'
        || '|^\d+,? (rue|avenue) |^(calle|avenida|rua|via|ul\.|ул\.) .*\d'
    ) THEN 'address'
    WHEN regexp_matches(_dq_text, '\d') THEN CASE WHEN contains(_dq_text, ' ') THEN 'other' ELSE 'label' END
    WHEN NOT regexp_full_match(_dq_text, '[^ _/&]+( [^ _/&]+){0,3}') THEN 'words'
    WHEN regexp_matches(_dq_text,
        '(?i)\b(st|saint|san|hospital|medical|health|clinic|cent(er|re)|county|school|bank|inc|llc|ltd|co|company)\b'
    ) THEN 'words'
    WHEN list_has_any(string_split(replace(lower(strip_accents(_dq_text)), ',', ''), ' '), _dq_common_names())
        OR regexp_matches(_dq_text, '^(Mrs?|Ms|Miss|Dr|Herr|Frau)\.? ') THEN 'common name'
    WHEN regexp_full_match(_dq_text, '[A-ZÀ-ÞА-Я][a-zß-žа-яё]+,?( \S\.?)? [A-ZÀ-ÞА-Я]\S+|[A-Z]+, [A-Z]{3,}( \S+)?')
        THEN CASE
            WHEN regexp_matches(lower(_dq_text), '\b' || _dq_kind_words() || 's?\b') THEN 'words'
            ELSE 'two capitals'
        END
    ELSE 'words'
END;
